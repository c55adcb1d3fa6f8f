"""Training the YouRefIt network: saliency first, then stills, then a video head."""

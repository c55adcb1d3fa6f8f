"""The network of YouRefIt (Chen et al., 2021), with its baselines and video heads."""

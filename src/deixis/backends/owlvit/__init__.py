"""OWL-ViT as the open-vocabulary detector, and the heads that are trained on top of it."""

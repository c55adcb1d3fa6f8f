"""OWL-ViT as the open-vocabulary detector, and the person detector that is trained on top of it."""

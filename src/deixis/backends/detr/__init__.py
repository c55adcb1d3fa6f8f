"""DETR as the person detector, with the head that is trained on top of it."""

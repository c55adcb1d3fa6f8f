"""How networks that were pretrained on ImageNet expect their pixels. Each triple is red, green and blue."""

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
"""Of values from 0 to 1."""

PADDING = tuple(round(255 * mean) for mean in MEAN)
"""What to put beyond a picture's edge, since it normalises to zero."""

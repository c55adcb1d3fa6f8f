"""The encoder-decoder (section IV-C), with the ResNet that takes in the picture."""

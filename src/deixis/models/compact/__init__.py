"""The default model: OWL-ViT proposes people, a chooser scores them, a body network describes them."""

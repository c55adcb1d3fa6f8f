"""From a gesture and words to the thing that is meant, in a picture or a clip."""

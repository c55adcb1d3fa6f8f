"""Everything that deixis knows of words. Nothing here sees a picture."""

"""From a phrase and what is seen of a picture to the people who are meant."""

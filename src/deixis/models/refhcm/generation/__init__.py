"""From the network's logits to an answer: what may be said, the search, and its scores."""

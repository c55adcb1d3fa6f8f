"""Each benchmark is some requests, and a way to score the answers to them."""

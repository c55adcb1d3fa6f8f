"""The RefHCM paper's sets, as examples of its four tasks."""

"""The body network: a tuned DINOv2-small with a decoder for joints and parts."""

"""RefHCM (arXiv:2412.14643): one sequence-to-sequence model for a person's box, pose, parts and caption.

Mergers and dispensers (section IV-B): `resnet`, `vocabulary`, `prompts`, `coordinates`, `parsing`, `vqvae`;
`keypoint_formats` has the ablations' other ways to write a pose.
The encoder-decoder (IV-C): `network`, built of `layers` and `positions`; `kernels` readies it for inference.
From tokens to an answer: `rules`, `search`, `confidence`, `decoding`, `model`.
Weights: `sources` finds them, `checkpoint` and `torch_files` read the authors' format, `folder` our own.
"""

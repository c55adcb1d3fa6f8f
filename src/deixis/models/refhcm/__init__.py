"""RefHCM (arXiv:2412.14643): one sequence-to-sequence model for a person's box, pose, parts and caption."""

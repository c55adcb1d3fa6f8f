"""What users run: the command line, batches, the web pages and the ComfyUI nodes."""

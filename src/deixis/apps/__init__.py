"""The ways in besides Python: the command line and batches."""

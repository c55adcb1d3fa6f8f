"""Reading and writing that loses nothing and runs nothing."""

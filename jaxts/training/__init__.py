"""The traceable core of training. Nothing here reads or writes a file."""

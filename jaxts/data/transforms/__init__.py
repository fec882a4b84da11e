"""Resizing and scaling. Each works on NumPy arrays and, for an export, on traced ones."""

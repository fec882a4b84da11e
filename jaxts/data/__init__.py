"""Data sets: how they are read, described, transformed and cached."""

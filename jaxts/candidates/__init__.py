"""Cheap models of scaled feature rows, which take seconds. All of it is traceable."""

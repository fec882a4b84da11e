"""Loss terms that methods are built from."""

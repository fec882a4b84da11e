"""The `jaxts` command. It parses and prints; the work is in `jaxts.api`."""

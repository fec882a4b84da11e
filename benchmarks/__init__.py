"""Measurements of jaxts. Run each with `python -m benchmarks.NAME` from a checkout."""

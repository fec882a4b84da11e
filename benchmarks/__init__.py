"""Measurements of jaxts. Run each with `python -m benchmarks.NAME` in a checkout, on Linux."""

import os

# Contenders run in separate processes that share one GPU, so none may reserve it all.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

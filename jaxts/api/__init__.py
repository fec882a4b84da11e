"""The verbs, and the estimator."""

from jaxts.runtime.platform import share_memory

share_memory()  # every verb passes here before it starts JAX, so that two runs can share a GPU

"""What jaxts is raced against. Nothing here imports JAX."""

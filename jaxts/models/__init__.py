"""Networks: the only Flax code in jaxts."""

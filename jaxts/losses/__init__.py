"""Loss terms as functions of arrays and callables, for jaxts's methods and for your own loop."""

from jaxts.losses.classification import cross_entropy, entropy
from jaxts.losses.mmd import squared_mmd
from jaxts.losses.rca import rca_terms
from jaxts.losses.vat import vat_loss

__all__ = ["cross_entropy", "entropy", "rca_terms", "squared_mmd", "vat_loss"]

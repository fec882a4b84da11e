"""Training methods. A new one is a file here and an entry of `METHODS`."""

from jaxts.methods.adabn import AdaBN
from jaxts.methods.base import Method
from jaxts.methods.dan import DAN
from jaxts.methods.dann import DANN
from jaxts.methods.linear import Logistic, Teacher
from jaxts.methods.mcc import MCC
from jaxts.methods.rca import RCA
from jaxts.methods.source_only import SourceOnly
from jaxts.methods.vada import VADA

_ALL: list[type[Method]] = [RCA, SourceOnly, AdaBN, DANN, DAN, VADA, MCC, Logistic, Teacher]
METHODS = {method.name: method for method in _ALL}

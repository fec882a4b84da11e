"""Training methods. A new one is a file here and a row in `METHODS`."""

from jaxts.methods.adabn import AdaBN
from jaxts.methods.base import Method
from jaxts.methods.dan import DAN
from jaxts.methods.dann import DANN
from jaxts.methods.mcc import MCC
from jaxts.methods.rca import RCA
from jaxts.methods.source_only import SourceOnly
from jaxts.methods.vada import VADA

METHODS: dict[str, type[Method]] = {
    RCA.name: RCA,
    SourceOnly.name: SourceOnly,
    AdaBN.name: AdaBN,
    DANN.name: DANN,
    DAN.name: DAN,
    VADA.name: VADA,
    MCC.name: MCC,
}

"""Training methods. A new one is a file here and a row in `METHODS`."""

from jaxts.methods.base import Method
from jaxts.methods.rca import RCA
from jaxts.methods.source_only import SourceOnly

METHODS: dict[str, type[Method]] = {
    RCA.name: RCA,
    SourceOnly.name: SourceOnly,
}

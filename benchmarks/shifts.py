"""The domain shifts that the benchmarks run on. docs/accuracy.md gives the layout of `--data`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.row_shifts import thinned
from jaxts.data.dataset import Dataset
from jaxts.data.reading import read

CREDIT = (
    "MNIST: LeCun, Cortes and Burges. USPS: US Postal Service; Hull 1994. UCI digits: Alpaydin "
    "and Kaynak. MNIST-M: Ganin and Lempitsky 2015. Office-Caltech: Saenko et al. 2010; Gong et "
    "al. 2012. Reviews: Blitzer et al. 2007."
)


class Shift(NamedTuple):
    source: str
    target: str
    target_test: str | None = None  # without one, the target's own labels measure it
    source_rows: int | None = None
    halved: bool = False  # the source keeps the even rows, and the target the odd ones
    largest_share: float | None = None  # the target is cut down until its first class has this
    thinning: str | None = None  # of the target and its test set alike; see `thinned`

    @property
    def is_balanced(self) -> bool:
        return not (self.largest_share or self.thinning)

    def files(self, data: Path) -> dict[str, Path]:
        roles = ("source", "target", "target_test")
        return {role: data / name for role in roles if (name := getattr(self, role))}

    def datasets(self, data: Path) -> dict[str, Dataset]:
        found = {
            role: read(path, name=role, labels="required")
            for role, path in self.files(data).items()
        }
        if self.source_rows:
            found["source"] = found["source"].take(np.arange(self.source_rows))
        if self.halved:
            for first, role in enumerate(("source", "target")):
                found[role] = found[role].take(np.arange(first, len(found[role]), 2))
        if self.largest_share:
            labels = found["target"].require_labels()
            kept = labels == min(labels.tolist())
            others = round(kept.sum() * (1 - self.largest_share) / self.largest_share)
            kept[np.random.default_rng(0).permutation(np.flatnonzero(~kept))[:others]] = True
            found["target"] = found["target"].take(kept)
        for role in found.keys() - {"source"} if self.thinning else ():
            labels = np.unique(found[role].require_labels(), return_inverse=True)[1]
            found[role] = found[role].take(thinned(labels, str(self.thinning), seed=1))
        return found


def _digits(source: str, target: str) -> Shift:
    names = f"{source}_train", f"{target}_train", f"{target}_test"
    return Shift(*(f"digits/{name}.npz" for name in names))  # type: ignore[arg-type]


def _both_ways(kind: str, pattern: str) -> dict[str, Shift]:
    return {
        f"{source}-{target}-{kind}": Shift(pattern.format(source), pattern.format(target))
        for source, target in (("amazon", "webcam"), ("webcam", "amazon"))
    }


_BOOKS, _KITCHEN, _KITCHEN_TEST = (
    f"reviews/{name}.svmlight" for name in ("books_train", "kitchen_train", "kitchen_test")
)
_AMAZON = "office_caltech/features/amazon_googlenet.npz"
SHIFTS = {
    "mnist-usps": _digits("mnist", "usps"),
    "usps-mnist": _digits("usps", "mnist"),
    # MNIST-M's training images were made from the rows after these.
    "mnist-mnistm": _digits("mnist", "mnist_m")._replace(source_rows=50_000),
    **_both_ways("photos", "office_caltech/images/{}"),
    **_both_ways("googlenet", "office_caltech/features/{}_googlenet.npz"),
    **_both_ways("surf", "office_caltech/features/{}_SURF_L10.mat"),
    "books-kitchen": Shift(_BOOKS, _KITCHEN, _KITCHEN_TEST),
    "no-shift": Shift(_AMAZON, _AMAZON, halved=True),
}
for _way in ("tail", "half"):
    SHIFTS[f"mnist-usps-{_way}"] = SHIFTS["mnist-usps"]._replace(thinning=_way)
SHIFTS["photos-imbalanced"] = SHIFTS["webcam-amazon-photos"]._replace(largest_share=0.5)
SHIFTS["googlenet-imbalanced"] = SHIFTS["webcam-amazon-googlenet"]._replace(largest_share=0.6)
SHIFTS["webcam-imbalanced"] = SHIFTS["amazon-webcam-googlenet"]._replace(largest_share=0.5)
SHIFTS["reviews-imbalanced"] = Shift(_BOOKS, _KITCHEN, largest_share=0.9)

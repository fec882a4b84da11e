"""Real shifts of feature rows, balanced and not. docs/balance.md gives the layout of `--data`."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from jaxts.data.reading import read

CREDIT = (
    "Office and Office-Caltech: Saenko et al. 2010; Gong et al. 2012. Reviews: Blitzer et al. "
    "2007. Sentences: Kotzias et al. 2015. Gas: Vergara et al. 2012. Wine: Cortez et al. 2009. "
    "Heart: Janosi, Steinbrunn, Pfisterer and Detrano. Census: Becker and Kohavi 1996. MNIST: "
    "LeCun, Cortes and Burges. USPS: US Postal Service; Hull 1994. CIFAR-10: Krizhevsky 2009. "
    "STL-10: Coates, Lee and Ng 2011."
)
Labelled = tuple[np.ndarray, np.ndarray]
Reader = Callable[[Path, str], Labelled]


class Shift(NamedTuple):
    name: str  # its first word is its family
    source: Labelled
    target: Labelled


def _files(pattern: str, most: int | None = None, columns: slice = slice(None)) -> Reader:
    def reader(data: Path, domain: str) -> Labelled:
        dataset = read(data / pattern.format(domain), name=domain, labels="required")
        rows = dataset.widened(columns.stop or 0).table[:most]
        return rows[:, columns], dataset.require_labels()[:most]

    return reader


def _wine(data: Path, colour: str) -> Labelled:
    table = pd.read_csv(data / f"tables/winequality-{colour}.csv")
    return table.to_numpy()[:, :11], (table["quality"] > 5).to_numpy()


def _heart(data: Path, hospital: str) -> Labelled:
    """The ten columns that both hospitals mostly fill. Blanks get Cleveland's medians."""
    cleveland, own = (
        np.genfromtxt(data / f"tables/processed.{name}.data", delimiter=",")
        for name in ("cleveland", hospital)
    )
    return np.where(np.isnan(own), np.nanmedian(cleveland, axis=0), own)[:, :10], own[:, -1] > 0


def _census(data: Path, sex: str) -> Labelled:
    table = pd.read_csv(data / "tables/adult.csv", skipinitialspace=True)
    own, rich = table.pop("sex") == sex, table.pop("target") == ">50K"
    rows = pd.get_dummies(table.drop(columns=["fnlgwt", "native_country", "relationship"]))
    return rows[own].to_numpy(float)[:3_000], rich[own].to_numpy()[:3_000]


def _pixels(images: Iterator[Image.Image], side: int) -> np.ndarray:
    return np.stack(
        [np.array(i.resize((side, side), Image.Resampling.BOX)).ravel() for i in images]
    )


def _digits(data: Path, name: str) -> Labelled:
    with np.load(data / f"digits/{name}_train.npz") as file:
        images, labels = file["x"][:2_000, ..., 0], file["y"][:2_000]
    filled = images[:, 4:24, 4:24] if name == "mnist" else images
    return _pixels(map(Image.fromarray, filled), 16), labels


def _objects(data: Path, name: str) -> Labelled:
    """As 8×8 colour pixels, and without the one class that each has alone."""
    if name == "stl":
        with np.load(data / "cifar_stl/stl10_train.npz") as file:
            images, labels = map(Image.fromarray, file["x"][:2_000]), file["y"][:2_000]
    else:
        table = pd.read_parquet(data / "cifar_stl/cifar10_test.parquet")[:4_000]
        images = map(Image.open, (io.BytesIO(cell["bytes"]) for cell in table["image"]))
        labels = table["label"].replace("automobile", "car").to_numpy(str)
    shared = ~np.isin(labels, ["frog", "monkey"])
    return _pixels(images, 8)[shared], labels[shared]


READERS: dict[str, Reader] = {
    "googlenet": _files("office_caltech/features/{}_googlenet.npz"),
    "surf": _files("office_caltech/features/{}_SURF_L10.mat"),
    "words": _files("reviews/{}_train.svmlight", columns=slice(0, 5_000)),
    "text": _files("text/{}_minilm.npz"),
    "office31": _files("office31/features/{}_dinov2_small.npz", 1_400),
    "gas": _files("tables/gas_batch{}.dat", columns=slice(1, 129)),
    "wine": _wine,
    "heart": _heart,
    "census": _census,
    "digits": _digits,
    "objects": _objects,
}
_UNEVEN_ALREADY = ("gas", "wine", "heart", "census")
SETS = {
    "main": (
        "googlenet amazon webcam, googlenet webcam amazon, surf amazon webcam, "
        "words books kitchen, text amazon_cells yelp, office31 amazon webcam, "
        "office31 webcam amazon, gas 1 2, gas 2 3, wine white red, heart cleveland hungarian, "
        "census Male Female"
    ),
    "reversed": (
        "surf webcam amazon, words kitchen books, text yelp amazon_cells, office31 dslr amazon, "
        "gas 1 3, gas 3 2, gas 2 1, wine red white, heart hungarian cleveland, census Female Male"
    ),
    "unseen": "digits mnist usps, digits usps mnist, objects cifar stl",
}
"""Each shift as its family, source and target. No default was tuned on those that are unseen."""


def shifts(data: Path, name_of_set: str, seed: int) -> Iterator[Shift]:
    """An even target comes three times: whole, with a long tail, and with half its classes cut."""
    for family, *domains in map(str.split, SETS[name_of_set].split(", ")):
        (source, labels), (target, truth) = (READERS[family](data, name) for name in domains)
        classes, labels = np.unique(labels, return_inverse=True)
        known = np.isin(truth, classes)
        target, truth = target[known].astype("f"), np.searchsorted(classes, truth[known])
        name, whole = f"{family} {'-'.join(domains)}", (source.astype("f"), labels)
        yield Shift(name, whole, (target, truth))
        for way in () if family in _UNEVEN_ALREADY else ("tail", "half"):
            rows = thinned(truth, way, seed)
            yield Shift(f"{name}, {way} {seed}", whole, (target[rows], truth[rows]))


def thinned(labels: np.ndarray, way: str, seed: int) -> np.ndarray:
    """The rows to keep. Classes fall off to 10:1, or half are absent; of two, 4:1 or 9:1."""
    random, classes = np.random.default_rng(seed), labels.max() + 1
    ranks = np.argsort(random.permutation(classes))
    if way == "tail":
        shares = (0.25 if classes == 2 else 0.1) ** (ranks / (classes - 1))
    else:
        shares = np.where(2 * ranks < classes, 1, 1 / 9 if classes == 2 else 0)
    members = (random.permutation(np.flatnonzero(labels == label)) for label in range(classes))
    kept = (
        own[: int(np.ceil(share * len(own)))] for own, share in zip(members, shares, strict=True)
    )
    return np.sort(np.concatenate(list(kept)))

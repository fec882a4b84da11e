"""Which reader an input goes to. Arrays and images come back whole, and tables yet to be sorted."""

import errno
import itertools
import os
import re
from pathlib import Path
from typing import Any

from jaxts.data.dataset import Dataset, listed
from jaxts.data.formats import sheets
from jaxts.data.formats.delimited import read_delimited
from jaxts.data.formats.folders import read_folder, splits_among
from jaxts.data.formats.frames import read_frame
from jaxts.data.formats.header import Known
from jaxts.data.formats.image_lists import is_image_list, read_image_list
from jaxts.data.formats.jsonl_arff import read_arff, read_json_lines
from jaxts.data.formats.mat import read_mat
from jaxts.data.formats.npz import open_npy, read_npz
from jaxts.data.formats.parquet import PARQUET, read_parquet
from jaxts.data.formats.svmlight import SVMLIGHT_LINE, read_svmlight
from jaxts.data.formats.text import ANY_TEXT, plain_suffix, read_text
from jaxts.data.forms import is_frame
from jaxts.data.image_files import ImageFiles, is_image, list_names
from jaxts.data.labels import LabelUse
from jaxts.data.layouts import checked
from jaxts.data.options import ReadOptions
from jaxts.data.tables import prose
from jaxts.data.tables.table import Table
from jaxts.errors import InputError

_WITH_PARTS = "|".join(map(re.escape, (".npz", ".mat", *sheets.SUFFIXES)))
_NAMED_PARTS = re.compile(rf"(.+(?:{_WITH_PARTS})):(.+)", re.IGNORECASE)
_TABLES = (".csv", ".tsv", ".tab")
_SVMLIGHT = (".svmlight", ".libsvm", ".svm")
_BY_LINE = {".jsonl": read_json_lines, ".ndjson": read_json_lines, ".arff": read_arff}
PICKLES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle")
_KINDS = (
    "a folder of images, an image, an image list (.txt), .npz, .npy, .mat, .csv, .tsv, .xlsx, "
    ".parquet, .jsonl, .arff, .svmlight or tfds:NAME"
)


def is_text(path: Path) -> bool:
    """Whether it is a file of plain lines or delimited cells."""
    others = (".npy", *PARQUET, *sheets.SUFFIXES, *_BY_LINE)
    return path.is_file() and plain_suffix(path) not in others


def opened(
    data: Any, name: str, use: LabelUse, options: ReadOptions, known: Known
) -> Dataset | Table:
    if isinstance(data, Dataset):
        return data
    if is_frame(data):
        return read_frame(name, data, options)
    if not isinstance(data, str | os.PathLike):
        return Dataset(name, checked(name, data, expects_images=known.images), None)
    if (text := os.fspath(data)).startswith("tfds:"):
        from jaxts.data.formats.tfds import read_tfds  # TFDS takes seconds to import

        return read_tfds(text, use)
    try:
        return _from_path(text, use, options, known)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise _absent(text) from None
        raise InputError(f"{error.filename or text}: {error.strerror or error}") from None


def _from_path(text: str, use: LabelUse, options: ReadOptions, known: Known) -> Dataset | Table:
    path, chosen = Path(text), None
    if (named := _NAMED_PARTS.fullmatch(text)) and not path.exists():
        path, chosen = Path(named[1]), named[2]
    if text and path.is_dir():
        return _from_folder(path, use, options)
    if not path.is_file():
        raise _absent(text and str(path))
    if is_image(path):
        return Dataset(str(path), ImageFiles([path]), None, ids=[path.name])
    suffix = path.suffix.lower()
    if suffix in (".npz", ".mat"):
        read = read_npz if suffix == ".npz" else read_mat
        return read(path, use, chosen.split(",", 1) if chosen else [], known)
    if suffix == ".npy":
        return opened(open_npy(path), str(path), use, options, known)
    if suffix in PARQUET:
        return read_parquet(path, options)
    if suffix in sheets.SUFFIXES:
        return sheets.read_sheet(path, chosen, known)
    if suffix in PICKLES:
        advice = "save its arrays with numpy.savez(FILE, x=..., y=...), as docs/data.md says"
        raise InputError(f"{path}: is a pickle, which could run code and is never read; {advice}")
    if read_lines := _BY_LINE.get(plain_suffix(path)):
        return read_lines(read_text(path, options.charset))
    if plain_suffix(path) not in (*_TABLES, *_SVMLIGHT, *ANY_TEXT):
        raise InputError(f"{path}: is not a kind of file that jaxts reads; give {_KINDS}")
    return _from_text(path, use, options, known)


def _absent(path: str) -> InputError:
    if prose.is_prose([path]) and not re.search(r"[/\\]|\.\w+$", path):
        advice = "to give texts themselves, put them in a pandas Series or in a file"
        return InputError(f"{listed([path])}: no such file or folder; {advice}")
    return InputError(f"{path[:300] or repr(path)}: no such file or folder")


def _from_folder(folder: Path, use: LabelUse, options: ReadOptions) -> Dataset | Table:
    files = list(list_names(folder))
    parts = [name for name in files if name.lower().endswith(PARQUET) and name[0] != "_"]
    if not parts or any(map(is_image, files)):
        return read_folder(folder, files, use, options.class_level)
    if splits := splits_among(name for name in parts if "=" not in name):
        cause = f"holds several splits, such as {listed(splits)}"
        raise InputError(f"{folder}: {cause}; give the files of one")
    return read_parquet(folder, options, parts)


def _from_text(path: Path, use: LabelUse, options: ReadOptions, known: Known) -> Dataset | Table:
    text, suffix = read_text(path, options.charset), plain_suffix(path)
    if suffix not in _TABLES and not known.only_text:
        first = [line for _, line in itertools.islice(text.numbered_lines(), 100)]
        telling = first[:1] if is_image_list(first) else first  # a comment may name an image
        if suffix in _SVMLIGHT or any(map(SVMLIGHT_LINE.match, telling)):
            return read_svmlight(text, use)
        if is_image_list(first):
            return read_image_list(text, use)
    return read_delimited(text, known)

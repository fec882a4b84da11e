"""TensorFlow Datasets. Reading needs no TensorFlow; preparing does, in a process of its own."""

import collections
import importlib.util
import io
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from jaxts.data import cache
from jaxts.data.arrays import Rows
from jaxts.data.dataset import Dataset, listed
from jaxts.data.faults import blamed_on
from jaxts.data.image_files import ImageFiles
from jaxts.data.labels import LabelUse, checked_labels, labels_for
from jaxts.data.layouts import checked
from jaxts.errors import InputError

_EXAMPLES_AT_ONCE = 256
_CHILD_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",  # TensorFlow would claim the accelerator's memory
    "JAX_PLATFORMS": "cpu",
    "NO_GCE_CHECK": "true",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
_PREPARE = """
import pathlib, sys
try:
    import tensorflow as tf, tensorflow_datasets as tfds
    tf.config.set_visible_devices([], "GPU")
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    builder = tfds.builder(sys.argv[1], try_gcs=False, file_format="array_record")
    builder.download_and_prepare(download_config=config)
except Exception as error:
    pathlib.Path(sys.argv[2]).write_text(f"{type(error).__name__}: {error}", "utf-8")
    sys.exit(1)
"""


def read_tfds(spec: str, use: LabelUse) -> Dataset:
    """`tfds:NAME[:SPLIT]`."""
    name, _, split = spec.removeprefix("tfds:").partition(":")
    split = split or "train"
    visibility = tfds.core.visibility  # community data sets are looked up in cloud storage
    only_public = visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC])
    with only_public, blamed_on(spec, "a TFDS data set"):
        builder = _builder(spec, name)
        info = builder.info
        if not info.available_file_formats() & tfds.core.FileFormat.with_random_access():
            raise InputError(
                f"{spec}: {builder.data_dir} holds TFRecord files, which only TensorFlow reads; "
                "set TFDS_DATA_DIR to another folder to have it prepared again"
            )
        if split.partition("[")[0] not in {*info.splits, "all"} and "+" not in split:
            raise InputError(f"{spec}: has no split {split!r}; it has {listed(list(info.splits))}")
        x_key, y_key = _keys(spec, info)
        x, indices = _decoded(builder, split, x_key, y_key)

    def read_labels() -> np.ndarray | None:
        if y_key is not None and indices.min() >= 0:  # −1 marks a row without a label
            names = np.array(info.features[y_key].names)
            return checked_labels(spec, names[indices] if len(names) else indices, len(x))
        if use == "required":
            raise InputError(f"{spec}: needs a class label for every example")
        return None

    labels, notes = labels_for(use, read_labels)
    return Dataset(spec, x if isinstance(x, ImageFiles) else checked(spec, x), labels, notes=notes)


def _builder(spec: str, name: str) -> Any:
    def find() -> Any:  # TFDS reads the variable only at import, but the child would see a change
        return tfds.builder(name, try_gcs=False, data_dir=os.environ.get("TFDS_DATA_DIR"))

    log = logging.getLogger("absl")
    level = log.level
    log.setLevel(logging.ERROR)  # it warns of every data set that is not prepared yet
    try:
        if (builder := find()).is_prepared():
            return builder
    except tfds.core.DatasetNotFoundError:
        raise InputError(f"{spec}: TFDS has no data set named {name!r}") from None
    finally:
        log.setLevel(level)
    _prepare(spec, name)
    return find()


def _prepare(spec: str, name: str) -> None:
    if not all(map(importlib.util.find_spec, ("tensorflow", "importlib_resources"))):
        raise InputError(
            f"{spec}: is not prepared yet, and preparing it needs TensorFlow; "
            "run pip install '.[tfds]' in your clone of jaxts"
        )
    with tempfile.TemporaryDirectory() as folder:
        fault = Path(folder, "fault")
        # Progress goes to standard error, since standard output may be the predictions.
        command = [sys.executable, "-P", "-c", _PREPARE, name, str(fault)]
        if code := subprocess.call(command, env=os.environ | _CHILD_ENVIRONMENT, stdout=2):
            cause = fault.read_text("utf-8") if fault.exists() else f"exit status {code}"
            raise InputError(f"{spec}: could not be prepared ({' '.join(cause.split())[:300]})")


def _keys(spec: str, info: Any) -> tuple[str, str | None]:
    keys = info.supervised_keys or ()
    x_key, y_key = keys[:2] if keys and isinstance(keys[0], str) else ("image", "label")
    features: Any = dict(info.features.items())
    x, y = features.get(x_key), features.get(y_key)
    image = isinstance(x, tfds.features.Image) and x.np_dtype != np.float32
    if not (image or (type(x) is tfds.features.Tensor and None not in x.shape)):
        raise InputError(f"{spec}: holds no images or feature rows, but {listed(list(features))}")
    return x_key, y_key if isinstance(y, tfds.features.ClassLabel) else None


def _rows_of(builder: Any, split: str, source: Any) -> Sequence[int]:
    """The split's places in `source`. From Parquet, that holds whole files, whatever the slice."""
    if type(source).__name__ != "ParquetDataSource":
        return range(len(source))
    rows: list[int] = []
    start = 0
    for file in builder.info.splits[split].file_instructions:
        rows += range(start + file.skip, start + file.skip + file.take)
        start += file.examples_in_shard
    return rows


def _decoded(
    builder: Any, split: str, x_key: str, y_key: str | None
) -> tuple[Rows | ImageFiles, np.ndarray]:
    """x and the class indices, from the cache."""
    feature = builder.info.features[x_key]
    image = isinstance(feature, tfds.features.Image)
    decoders = {x_key: tfds.decode.SkipDecoding()} if image else None
    source = builder.as_data_source(split, decoders=decoders)
    rows = _rows_of(builder, split, source)
    if not (count := len(rows)):
        raise ValueError(f"the split {split} is empty")
    stats = {path: path.stat() for path in sorted(Path(builder.data_dir).resolve().iterdir())}
    key = ["tfds", split, count, *((str(p), s.st_size, s.st_ctime_ns) for p, s in stats.items())]
    indices: list[int] = []

    def batches(first: int = 0) -> Iterator[list[Any]]:
        for start in range(first, count, _EXAMPLES_AT_ONCE):
            examples = source.__getitems__(rows[start : start + _EXAMPLES_AT_ONCE])
            indices.extend(example[y_key] if y_key else -1 for example in examples)
            yield [example[x_key] for example in examples]

    def decode(stored: Any) -> np.ndarray:
        if not image:
            return stored
        mode = {1: "L", 3: "RGB", 4: "RGBA"}[feature.shape[-1]]
        return np.asarray(Image.open(io.BytesIO(stored)).convert(mode)).reshape(feature.shape)

    def write_files(marker: BinaryIO, path: Path) -> None:
        path.with_suffix("").mkdir(exist_ok=True)
        for row, stored in enumerate(stored for batch in batches() for stored in batch):
            (path.with_suffix("") / str(row)).write_bytes(stored)
        marker.write(total_size(path))

    def total_size(path: Path) -> bytes:
        return b"%d" % sum((path.with_suffix("") / str(row)).stat().st_size for row in range(count))

    def decoded(first: int) -> Iterator[np.ndarray]:
        return (np.stack([*map(decode, batch)]) for batch in batches(first))

    def all_indices(first: int) -> list[np.ndarray]:
        if len(indices) < count:  # they are usually noted while x is decoded
            indices.clear()
            collections.deque(batches(), maxlen=0)
        return [np.array(indices[first:], np.int64)]

    x: Rows | ImageFiles
    if image and (None in feature.shape or feature.np_dtype != np.uint8):
        path = cache.entry(key, ".images", write_files, lambda p: p.read_bytes() == total_size(p))
        x = ImageFiles([path.with_suffix("") / str(row) for row in range(count)])
    else:
        x = cache.rows(key, count, decoded)
    return x, cache.rows([*key, "labels"], count, all_indices)[:]

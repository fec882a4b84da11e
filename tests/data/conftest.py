import pytest

from jaxts.data.options import ReadOptions
from jaxts.data.reading import read


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def save(content, file="t.csv"):
        (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / file

    return save


@pytest.fixture(scope="module")
def load(save):
    def load(content, labels="required", file="t.csv", **options):
        options = ReadOptions.split(options)[0]
        return read(save(content, file), name="unused", labels=labels, options=options)

    return load

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxts.data import cache
from jaxts.data.arrays import chunks, converted, on_disk, subset

VALUES = np.random.default_rng(0).random((11, 2, 3)).astype("f")


def test_an_entry_is_made_once_for_each_key():
    made = []

    def make(start):
        made.append(1)
        return chunks(VALUES * len(made), 4)

    for key, factor in (("a", 1), ("a", 1), ("b", 2)):
        np.testing.assert_array_equal(cache.rows([key], 11, make)[:], VALUES * factor)


@given(st.integers(0, 128 + 8 * VALUES[0].nbytes))
def test_an_interrupted_entry_goes_on_from_its_last_whole_row(tmp_path_factory, length):
    def dying(start):
        yield from chunks(VALUES[:8], 4)
        raise KeyboardInterrupt

    def rest(start):
        assert start == max(0, length - 128) // VALUES[0].nbytes
        return [VALUES[start:]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXTS_CACHE", str(tmp_path_factory.mktemp("cache")))
        with pytest.raises(KeyboardInterrupt):
            cache.rows(["cut"], 11, dying)
        assert cache.existing_rows(["cut"], 11) is None
        (path,) = cache.folder().glob("*.unfinished")
        path.write_bytes(path.read_bytes()[:length])
        np.testing.assert_array_equal(cache.rows(["cut"], 11, rest)[:], VALUES)
        assert not path.exists()


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_a_truncated_entry_is_made_again(length, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTS_CACHE", str(tmp_path))
    cache.rows(["short"], 11, lambda start: [VALUES[start:]])
    (path,) = tmp_path.glob("*.npy")
    path.write_bytes(path.read_bytes()[:length])
    np.testing.assert_array_equal(
        cache.rows(["short"], 11, lambda start: [VALUES[start:]])[:], VALUES
    )


@given(st.lists(st.integers(0, 10), min_size=2), st.sampled_from("CF"))
def test_lazy_rows_read_as_numpy_does(tmp_path_factory, rows, order):
    path = tmp_path_factory.mktemp("rows") / "x.npy"
    np.save(path, np.asarray(VALUES, order=order))
    lazy = converted(lambda part: part.sum(axis=1), subset(on_disk(path), np.array(rows)), (3,))
    np.testing.assert_allclose(lazy[1:], VALUES[rows].sum(axis=1)[1:], rtol=1e-6)

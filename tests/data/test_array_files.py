import struct

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from jaxts import InputError
from jaxts.data.inputs import read_inputs
from jaxts.data.reading import read

RGB = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)
ROWS = np.random.default_rng(1).normal(size=(5, 7)).clip(0).round(2)
Y = np.array([10, 1, 2, 10, 9])
WORDS = ["cat", "dog", "émeu", "cat", "dog"]


def source(data):
    return read(data, name="source", labels="required")


def save_v73(path, **variables):
    """As MATLAB does: HDF5 after a 512-byte header, with every array's axes reversed."""

    def put(group, name, value):
        if scipy.sparse.issparse(value):
            node = group.create_group(name)
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            node["data"], node["ir"] = value.data, value.indices.astype("u8")
            node["jc"] = value.indptr.astype("u8")
            return node
        if isinstance(value, list):
            cells = [put(group.require_group("#refs#"), str(i), v).ref for i, v in enumerate(value)]
            kind, value = "cell", np.array(cells, h5py.ref_dtype)[:, None]
        elif isinstance(value, str):
            kind, value = "char", np.array([list(map(ord, value))], "u2")
        else:
            kind = "double"
        node = group.create_dataset(name, data=value.T)
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)


def save_v5(path, **variables):
    cells = {k: np.array(v, object) if isinstance(v, list) else v for k, v in variables.items()}
    scipy.io.savemat(path, cells, appendmat=False)


@pytest.mark.parametrize("save", [save_v5, save_v73])
@pytest.mark.parametrize(
    ("stored", "x", "y"),
    [
        ({"fts": ROWS, "labels": Y[:, None] * 1.0}, ROWS, Y),
        ({"fea": scipy.sparse.csc_matrix(ROWS), "gnd": Y[None]}, ROWS, Y),
        ({"X": ROWS[:, :5], "Y": WORDS}, ROWS[:, :5], WORDS),
        ({"X": RGB.transpose(1, 2, 3, 0), "y": Y[:, None]}, RGB, Y),
        ({"images": RGB, "y": Y[:, None]}, RGB, Y),
        ({"images": RGB[..., 0].transpose(1, 2, 0), "y": Y[:, None]}, RGB[..., :1], Y),
    ],
)
def test_matlab_layouts(tmp_path, save, stored, x, y):
    save(tmp_path / "d.MAT", **stored)
    dataset = source(tmp_path / "d.MAT")
    np.testing.assert_allclose(dataset.x[:], x, rtol=1e-6)
    assert dataset.labels.tolist() == list(y)


@pytest.mark.parametrize(
    ("file", "names", "counts", "tenth"),
    [
        ("train_32x32.mat", "Xy", [1] * 10, 0),
        ("my SVHN.mat", "Xy", [1] * 10, 0),
        ("renamed.mat", "Xy", [190, 145, 116, 102, 94, 78, 76, 69, 64, 68], 10),
        ("cifar.mat", "Xy", [101] * 10, 10),
        ("not_svhn.mat", ("data", "labels"), [1] * 10, 10),
    ],
)
def test_only_svhn_calls_its_zero_ten(tmp_path, file, names, counts, tenth):
    labels = np.repeat(np.arange(1, 11), counts)
    arrays = np.zeros((32, 32, 3, len(labels)), np.uint8), labels
    save_v5(tmp_path / file, **dict(zip(names, arrays, strict=True)))
    assert source(tmp_path / file).labels[-1] == tenth


@pytest.mark.parametrize("save", [save_v5, save_v73])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("names", [("X_src", "Y_src"), ("train_x", "train_y"), ("fea", "gnd")])
def test_a_column_for_each_sample_is_told_by_the_labels_or_the_source(tmp_path, save, form, names):
    save(path := tmp_path / "s.mat", **{names[0]: form(ROWS.T), names[1]: Y[:, None]})
    save(bare := tmp_path / "t.mat", **{names[0]: form(ROWS[:3].T)})
    inputs = read_inputs(path, [path, bare])
    np.testing.assert_allclose(inputs.source.x[:], ROWS, rtol=1e-6)
    np.testing.assert_allclose(inputs.target.x[:], [*ROWS, *ROWS[:3]], rtol=1e-6)
    assert inputs.oracle.labels.tolist() == Y.tolist()
    assert "each column of" in inputs.source.notes[0]


def test_rows_stay_samples_if_they_fit_the_labels_or_nothing_does(tmp_path):
    save_v5(path := tmp_path / "d.mat", X=ROWS[:, :5], y=Y)
    np.testing.assert_array_equal(read_inputs(path, path).target.x[:], ROWS[:, :5])
    save_v5(path, X=ROWS, y=Y[:4])
    with pytest.raises(InputError, match="one label for each of the 5 rows"):
        source(path)


@pytest.mark.parametrize("shape", [(96, 5), (9, 128), (24, 7), (100, 1), (64, 1000)])
def test_what_may_be_signals_is_refused_with_how_to_give_either(tmp_path, shape):
    x = np.random.default_rng(0).random((5, *shape), "f")
    np.savez(tmp_path / "d.npz", x=x, y=Y)
    np.save(tmp_path / "d.npy", x)
    save_v5(tmp_path / "d.mat", x=x, y=Y)
    forms = [(x, Y), (tmp_path / "d.npy", Y), tmp_path / "d.npz", tmp_path / "d.mat"]
    for form in forms:
        with pytest.raises(InputError, match=r"may be signals .* x\.reshape\(len\(x\), -1\)"):
            source(form)
    assert source((x.reshape(len(x), -1), Y)).is_table
    if shape[1] > 3:  # beside a source of images, there is no doubt
        assert read_inputs((x[..., None], Y), forms).target.x.shape == (20, *shape, 1)


@pytest.mark.parametrize("shape", [(8, 8), (7, 5), (128, 64), (32, 100)])
def test_grey_images_of_usual_proportions_need_no_channel(shape):
    assert source((np.zeros((5, *shape)), Y)).x.shape == (5, *shape, 1)


def test_a_matlab_string_beside_the_arrays_is_passed_over(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    save_v5(path := tmp_path / "d.mat", X=ROWS, y=Y)
    save_v5(other := tmp_path / "other.mat", a=np.uint32([[0xDD000000, 2, 1, 1, 1, 1]]))
    texts = b"".join(element(1, text) for text in (b"remark", b"MCOS", b"string"))
    opaque = element(14, element(6, struct.pack("<II", 17, 0)) + texts + other.read_bytes()[128:])
    path.write_bytes(path.read_bytes() + opaque)
    assert source(path).labels.tolist() == Y.tolist()


def test_a_pickle_gets_a_pointer_to_the_manual(tmp_path):
    (tmp_path / "rows.pt").touch()
    with pytest.raises(InputError, match=r"docs/data\.md"):
        source(tmp_path / "rows.pt")


@pytest.mark.parametrize(("file", "save"), [("d.npz", np.savez), ("d.mat", save_v5)])
def test_arrays_can_be_named(tmp_path, file, save):
    save(tmp_path / file, xs=ROWS, ys=Y, xt=ROWS + 1, yt=Y + 1)
    with pytest.raises(InputError, match=rf"'xs', 'ys', 'xt', 'yt'; .* {file}:X_NAME,Y_NAME"):
        source(tmp_path / file)
    with pytest.raises(InputError, match="has no array 'y'"):
        source(f"{tmp_path / file}:xs,y")
    dataset = source(f"{tmp_path / file}:xt,yt")
    np.testing.assert_array_equal(dataset.x, ROWS + 1)
    np.testing.assert_array_equal(dataset.labels, Y + 1)
    assert read(f"{tmp_path / file}:xt", name="t", labels="optional").labels is None


@pytest.mark.parametrize("y", [Y[:2], Y / 4, np.eye(5), Y.astype(object), [""] * 5])
def test_faulty_labels_do_not_stop_a_target(tmp_path, y):
    np.savez(tmp_path / "t.npz", x=ROWS, y=y)
    target = read(tmp_path / "t.npz", name="t", labels="optional")
    assert target.labels is None
    assert "labels are not used" in target.notes[0]
    assert read(tmp_path / "t.npz", name="t", labels="ignored").notes == ()


def test_an_npy_or_a_memmap_stays_on_disk(tmp_path):
    np.save(tmp_path / "x.npy", RGB.transpose(0, 3, 1, 2).astype(">f4"))
    np.save(tmp_path / "y.npy", Y)
    for x in (tmp_path / "x.npy", np.load(tmp_path / "x.npy", "r")):
        dataset = source((x, tmp_path / "y.npy"))
        assert not isinstance(dataset.x, np.ndarray)
        assert dataset.x.dtype.isnative
        np.testing.assert_array_equal(dataset.x[np.array([3, 1])], RGB[[3, 1]])
        np.testing.assert_array_equal(dataset.labels, Y)
    with pytest.raises(InputError, match=r"x\.npy: needs labels"):
        source(tmp_path / "x.npy")


def test_a_file_of_labels(tmp_path):
    path = tmp_path / "y.txt"
    np.savetxt(path, Y)
    assert source((ROWS, path)).labels.tolist() == Y.tolist()
    path.write_bytes("\ufefflabel\r\n{}\r\n\r\n".format("\r\n".join(WORDS)).encode())
    assert source({"x": ROWS, "y": path}).labels.tolist() == WORDS
    with pytest.raises(InputError, match=r"y\.txt: holds 5 labels, one to a line, for 4 rows"):
        source((ROWS[:4], path))


def test_a_huge_array_is_refused_before_it_is_read(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "d.mat", "w") as file:
        file.create_dataset("x", (4096, 10**7), "f4", chunks=True)
    with pytest.raises(InputError, match=r"153 GiB .* limit is 16 GiB; save it as an \.npy"):
        source(tmp_path / "d.mat")
    np.savez_compressed(tmp_path / "d.npz", x=np.zeros((5, 10**5)), y=Y)
    monkeypatch.setattr("jaxts.data.layouts.MAX_LOADED_BYTES", 10**6)
    with pytest.raises(InputError, match=r"d\.npz: would take .* save it as an \.npy"):
        source(tmp_path / "d.npz")


@pytest.mark.parametrize("kind", ["npz", "npy", "mat", "parquet", "csv", "svm", "txt", "pkl"])
@pytest.mark.parametrize("content", [b"", b"\x80\x04junk\n" * 40])
def test_junk_gets_one_line_that_names_the_file(tmp_path, kind, content):
    (tmp_path / f"d.{kind}").write_bytes(content)
    with pytest.raises(InputError, match=rf"\A\S*d\.{kind}: [^\n]+\Z"):
        source(tmp_path / f"d.{kind}")

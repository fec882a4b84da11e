"""Installations in which packages have other names, or no metadata."""

import importlib.metadata
import json

import numpy as np
import pytest
from sklearn.datasets import load_digits

import jaxts
from jaxts.data.formats.bundled import uci_digits
from tests.samples import blobs


@pytest.mark.parametrize("known", [{}, {"faiss-gpu": "1.13.2"}])
def test_a_run_needs_no_metadata_of_any_package(tmp_path, monkeypatch, known):
    def distribution(name):
        if name not in known:
            raise importlib.metadata.PackageNotFoundError(name)
        return type("Distribution", (), {"version": known[name]})

    monkeypatch.setattr(importlib.metadata, "distribution", distribution)
    jaxts.fit(blobs(60, 0), blobs(30, 1), method="logistic", out=tmp_path, progress=False)
    stored = json.loads((tmp_path / "environment.json").read_text())
    expected = {"jaxts-uda": jaxts.__version__, "numpy": np.__version__, **known}
    assert stored.items() >= expected.items()
    assert "faiss-cpu" not in stored
    np.testing.assert_array_equal(uci_digits().x[:].reshape(-1, 64), load_digits().data)

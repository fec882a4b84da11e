import gc
import platform

import jax
import numpy as np
import pytest

import jaxts
from benchmarks.many_fits import usage
from jaxts.runner import compilation
from tests.samples import blobs, compilations


def test_programs_level_off_while_the_latest_and_the_users_own_stay():
    def programs():
        gc.collect()
        return len(jax.devices()[0].client.live_executables())

    def times(factor, x):
        return factor * x

    def call(size):
        np.testing.assert_array_equal(compilation.compiled(times, 2)(np.ones(size)), [2] * size)

    (users := jax.jit(lambda x: x + 1))(1.0)
    before, kept = programs(), compilation._PROGRAMS_KEPT
    for size in range(1, 3 * kept):
        call(size)
    assert programs() <= before + kept
    with compilations() as names:
        users(2.0)
        call(3 * kept - 1)
    assert names == []


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators need no telling")
def test_a_fit_returns_freed_memory_to_the_system():
    def fit():
        jaxts.Classifier(steps=2).fit(*blobs(60, 0))

    fit()  # so that the next compiles nothing
    pins = [bytearray(b"x") * 50_000 for _ in range(6_000)][::50]  # 290 MiB, freed between these
    before = usage()["resident_mib"]
    fit()
    assert usage()["resident_mib"] < before - 150
    del pins

import gc

import jax
import numpy as np

from jaxts.runner import compilation
from tests.samples import compilations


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

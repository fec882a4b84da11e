import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxts.training.packing import packed, unpacked
from tests.samples import assert_trees_equal

SHAPES = st.lists(st.sampled_from([(), (0,), (3,), (2, 5), (64, 64), (65, 64)]), max_size=5)


@given(SHAPES)
def test_arithmetic_on_a_packed_tree_is_that_on_each_array(shapes):
    rng = np.random.default_rng(0)
    tree = 7, {"empty": {}, "arrays": [np.float32(rng.normal(size=shape)) for shape in shapes]}
    doubled = jax.tree.map(lambda leaf: 2 * leaf, packed(tree))
    assert_trees_equal(unpacked(doubled), jax.tree.map(lambda leaf: 2 * leaf, tree))
    assert len(jax.tree.leaves(doubled)) == 2 + shapes.count((65, 64))

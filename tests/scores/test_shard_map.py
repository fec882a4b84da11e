"""Under `shard_map`, with its default checks, each shard gets what it would get alone."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxts
from jaxts.validators import VALIDATORS, Candidate, sampling_error


def shard(seed, rows):
    rng = np.random.default_rng(seed)
    weights, labels = rng.normal(size=(4, 3)), np.arange(rows) % 3
    target, source = weights.T[labels] + (0.5 + seed) * rng.normal(size=(2, rows, 4))
    target += 0.5 + 4 * seed
    arrays = [a.astype("f") for a in (target, target @ weights, weights, source, source @ weights)]
    candidate = Candidate(*arrays, labels.astype("i"), np.eye(3, dtype="f")[labels])
    return candidate._asdict() | {"key": np.array([0, seed], np.uint32)}


MODEL = ("features", "logits", "weights", "key")
FUNCTIONS = {
    "score_faiss": (jaxts.score, MODEL),
    "score_xla": (functools.partial(jaxts.score, neighbors="xla"), MODEL),
    "hopkins": (jaxts.hopkins, ("features", "key")),
    "uniformity": (jaxts.uniformity, ("weights",)),
    "mutual_information": (jaxts.mutual_information, ("logits",)),
    "sampling_error": (sampling_error, ("features", "logits", "key")),
} | {name: (v.function, v.reads + ("key",) * v.takes_key) for name, v in VALIDATORS.items()}


def on_each_shard(function, shards, split):
    """A mapped function and its arguments. Those not in `split` are the first shard's."""

    def body(own, shared):
        result = function(**{name: array[0] for name, array in own.items()}, **shared)
        return jax.tree.map(lambda leaf: leaf[None], result)

    mesh, each = Mesh(jax.devices()[: len(shards)], ("shard",)), PartitionSpec("shard")
    own = {name: np.stack([arrays[name] for arrays in shards]) for name in split}
    shared = {name: array for name, array in shards[0].items() if name not in split}
    mapped = jax.shard_map(body, mesh=mesh, in_specs=(each, PartitionSpec()), out_specs=each)
    return mapped, own, shared


@pytest.mark.parametrize("rows", [60, pytest.param(5_000, marks=pytest.mark.extended)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_one_argument_may_differ_between_shards(name, rows):
    function, reads = FUNCTIONS[name]
    arrays = shard(0, rows)
    for argument in reads:
        mapped, *arguments = on_each_shard(function, [{n: arrays[n] for n in reads}], [argument])
        jax.jit(mapped).lower(*arguments)  # some types are checked only now


def check_values(names, devices):
    for name in names:
        function, reads = FUNCTIONS[name]
        shards = [{n: shard(seed, 60)[n] for n in reads} for seed in range(devices)]
        mapped, *arguments = on_each_shard(function, shards, reads)
        alone = np.transpose([jax.tree.leaves(function(**arrays)) for arrays in shards])
        together = jax.tree.leaves(jax.jit(mapped)(*arguments))
        np.testing.assert_allclose(together, alone, atol=1e-5, equal_nan=False, err_msg=name)
        assert len(set(alone[0])) == devices, f"{name} cannot tell the shards apart"


def test_the_score_of_one_shard():
    check_values(["score_faiss", "score_xla"], devices=1)


@pytest.mark.extended
def test_the_values_of_two_shards():
    subprocess.run(
        [sys.executable, "-c", f"from {__name__} import *; check_values(FUNCTIONS, devices=2)"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
        check=True,
        timeout=240,
    )

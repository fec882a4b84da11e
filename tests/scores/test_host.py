"""The call from a traced program to FAISS, as a CPU and as an accelerator make it."""

import itertools
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.interpreters import mlir
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from scipy.spatial.distance import cdist

import jaxts
from jaxts.scores import host, neighbors

ROWS = np.random.default_rng(0).normal(size=(2, 4_000, 64)).astype("f")  # 1 MB each
QUERIES = 20


def distances(rows):
    return neighbors.nearest_distances(rows[:QUERIES], rows, jnp.arange(QUERIES), "faiss")


def assert_right(found, rows=ROWS):
    expected = [np.sort(cdist(one[:QUERIES], one), axis=1)[:, 1] for one in rows]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def without_a_cpu_back_end():
    """What `JAX_PLATFORMS=cuda` does to the look-up that JAX's own callbacks make."""
    real = jax.local_devices

    def local_devices(process_index=None, backend=None, host_id=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return real(process_index, backend, host_id)

    return mock.patch("jax._src.xla_bridge.local_devices", local_devices)


def check_transformations(accelerator):
    """On all devices, as the trainer calls the score."""
    mesh = Mesh(np.array(jax.devices()), ("batch",))
    whole, split = PartitionSpec(), PartitionSpec("batch")
    rows = jax.make_array_from_process_local_data(NamedSharding(mesh, whole), ROWS)

    def run(function):
        """The result, and the number of searches that this process made."""
        with mock.patch.object(neighbors, "_faiss_nearest", wraps=neighbors._faiss_nearest) as spy:
            # A new function each time, so that no earlier program is reused.
            result = jax.block_until_ready(
                jax.jit(lambda x: function(x), out_shardings=whole)(rows)
            )
        return result, spy.call_count

    def loss(x):
        return jnp.square(x).sum(), jnp.stack([distances(one) for one in x])

    def from_split_rows(x):
        return jax.vmap(distances)(
            jax.lax.with_sharding_constraint(x, PartitionSpec(None, "batch"))
        )

    callers = int(jax.process_index() == 0) if accelerator else jax.local_device_count()
    with (
        jax.set_mesh(mesh),
        without_a_cpu_back_end(),
        mock.patch.object(host, "_in_place", host._by_copy if accelerator else host._in_place),
    ):
        for function in (
            jax.vmap(distances),
            from_split_rows,
            lambda x: jax.vmap(jax.vmap(distances))(x[None])[0],
            lambda x: jax.lax.scan(lambda _, one: (None, distances(one)), None, x)[1],
            lambda x: jax.lax.cond(
                x.max() > 0, jax.vmap(distances), lambda x: x[:, :QUERIES, 0], x
            ),
            lambda x: jax.grad(loss, has_aux=True)(x)[1],
        ):
            found, searches = run(function)
            assert_right(found)
            assert searches == len(ROWS) * callers
        found, searches = run(jax.shard_map(jax.vmap(distances), in_specs=split, out_specs=split))
        assert_right(found)
        assert searches == len(ROWS) // jax.process_count()


def check_all():
    """For a process of its own: the jitted score keeps the route that it was first traced with."""
    test_accelerators_get_the_operations_of_pure_callback()
    check_transformations(accelerator=False)
    check_transformations(accelerator=True)
    host._in_place = host._by_copy
    arrays = ROWS[0], ROWS[0, :, :5], ROWS[1, :64, :5]
    expected = jaxts.score(*arrays, neighbors="xla")
    mesh = Mesh(np.array(jax.devices()), ("batch",))
    whole = NamedSharding(mesh, PartitionSpec())
    arrays = [jax.make_array_from_process_local_data(whole, array) for array in arrays]
    with jax.set_mesh(mesh), without_a_cpu_back_end():
        found = jax.jit(jaxts.score)(*arrays)
        np.testing.assert_allclose(found, expected, atol=1e-5, equal_nan=False)


def check_in_processes(devices, *preambles):
    program = f"from {__name__} import check_all; check_all()"
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", f"{preamble}\n{program}"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
        )
        for preamble in preambles
    ]
    try:
        assert [process.wait(timeout=240) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("accelerator", [False, True])
def test_one_device(accelerator):
    check_transformations(accelerator)


@pytest.mark.extended
def test_two_devices():
    check_in_processes(2, "")


JOIN = """
import functools, jax
from jax._src.lib import _jax

# Gloo would use whatever address the host name has.
_jax.make_gloo_tcp_collectives = functools.partial(
    _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
)
jax.distributed.initialize(
    {address!r}, 2, {index}, cluster_detection_method="deactivate",
    coordinator_bind_address={address!r},
)
"""


@pytest.mark.extended
def test_two_processes():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    check_in_processes(1, *(JOIN.format(address=address, index=index) for index in range(2)))


def test_the_missing_back_end_would_stop_a_callback_of_jax():
    with without_a_cpu_back_end(), pytest.raises(Exception, match="failed to find a local CPU"):
        jax.pure_callback(np.sin, ROWS[0, 0], ROWS[0, 0]).block_until_ready()


@pytest.mark.parametrize("route", [host._in_place, host._by_copy])
def test_without_jit(route, monkeypatch):
    monkeypatch.setattr(host, "_in_place", route)
    with jax.disable_jit(), without_a_cpu_back_end():
        assert_right(jax.vmap(distances)(ROWS))


def host_operations(platform, mapped):
    """The lines of a lowered program that reach the host."""

    def twice(x):
        return jnp.stack([distances(x[0]), distances(x[1])])

    def get_backend(_context, optional=False):
        return None if optional else mock.Mock()

    mesh, split = Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec(None, "batch")
    program = jax.shard_map(twice, mesh=mesh, in_specs=split, out_specs=split) if mapped else twice
    rows = jax.ShapeDtypeStruct(ROWS.shape, "f", sharding=NamedSharding(mesh, split))
    # JAX lowers no callback for a platform whose back end is missing, so stand in for that.
    with mock.patch.object(mlir.ModuleContext, "get_backend", get_backend):
        text = jax.jit(program).trace(rows).lower(lowering_platforms=(platform,)).as_text()
    unnumbered = re.sub(r"%[\w#]+", "%", text)
    return re.findall(r"(?:@\w+_callback|stablehlo\.send|stablehlo\.recv).*", unnumbered)


def test_accelerators_get_the_operations_of_pure_callback():
    # On a TPU, each of the two calls sends five arrays and receives one.
    for (platform, count), mapped in itertools.product([("cuda", 2), ("tpu", 12)], [False, True]):
        ours = host_operations(platform, mapped)
        with mock.patch.object(neighbors, "call_host", jax.pure_callback):
            assert ours == host_operations(platform, mapped)
        assert len(ours) == count
        assert all("sdy.sharding" in operation for operation in ours)


def test_a_cpu_searches_its_rows_in_place():
    rows, addresses = jnp.asarray(ROWS[0]), []

    def first_row(array):
        addresses.append(array.ctypes.data)
        return array[0].copy()

    found = jax.jit(lambda x: host.call_host(first_row, jax.ShapeDtypeStruct((64,), "f"), x))(rows)
    np.testing.assert_array_equal(found, ROWS[0, 0])
    assert addresses == [rows.unsafe_buffer_pointer()]

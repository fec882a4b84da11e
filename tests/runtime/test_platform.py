import dataclasses
import os
import subprocess
import sys
from unittest import mock

import pytest

from jaxts.config.request import Request, Search
from jaxts.data.inputs import read_inputs
from jaxts.data.schema import Schema
from jaxts.errors import InputError
from jaxts.runner.threads import threads
from jaxts.runtime import platform
from tests.samples import blobs

GIB = 2**30


def device(kind, version, capability=None, gib=80):
    found = mock.Mock(platform=kind, compute_capability=capability)
    found.client.platform_version = version
    found.memory_stats.return_value = gib and {"bytes_limit": gib * GIB}
    return found


@pytest.mark.parametrize(
    ("found", "graphs", "attention", "resident_gib"),
    [
        (device("gpu", "PJRT C API\ncuda 13000", "9.0"), True, True, 4),
        (device("gpu", "PJRT C API\ncuda 13000", "12.0"), True, True, 4),
        (device("gpu", "PJRT C API\ncuda 12090", "7.5", gib=12), True, False, 3),
        (device("gpu", "PJRT C API\nrocm 70000", "gfx942"), False, False, 4),
        (device("tpu", "PJRT C API\nTFRT TPU v5", gib=None), False, False, 4),
    ],
)
def test_an_accelerator_gets_only_what_it_has(found, graphs, attention, resident_gib):
    own = platform.of_device(found)
    assert (bool(own.graph_options), own.cudnn_attention) == (graphs, attention)
    assert own.resident_bytes == resident_gib * GIB
    assert own.bfloat16
    assert not own.cpu_kernels


def test_a_platform_holds_within_its_context_and_the_threads_started_there():
    usual, other = platform.current(), dataclasses.replace(platform.CPU, name="other")
    with platform.using(other), threads(1) as pool:
        assert platform.current() is pool.submit(platform.current).result() is other
    assert platform.current() is usual


@pytest.mark.parametrize(
    ("search", "settings", "on_cpu", "on_gpu"),
    [
        (None, {}, "faiss", "faiss"),
        (None, {"neighbors": "auto"}, "faiss", "faiss"),
        (Search(), {}, "faiss", "xla"),
        (Search(), {"neighbors": "auto"}, "faiss", "xla"),
        (Search(), {"neighbors": "faiss"}, "faiss", "faiss"),
        (Search(), {"neighbors": "xla"}, "xla", "xla"),
    ],
)
def test_only_a_search_on_an_accelerator_leaves_faiss(search, settings, on_cpu, on_gpu):
    inputs, names = read_inputs(blobs(60, 0), blobs(30, 1)), set()
    for own, expected in ((platform.CPU, on_cpu), (platform.CUDA, on_gpu)):
        with platform.using(own):
            request = Request("rca", settings, search=search)
            manifest, _ = request.fresh(inputs, Schema.of(inputs))
        assert {trial.plan.neighbors for trial in manifest.trials} == {expected}
        names.add(request.folder_name(manifest))
    assert len(names) == 1  # so that the same command resumes it on either


@platform.using(platform.CUDA)
def test_a_search_resumes_with_its_own_neighbour_search_and_refuses_the_other():
    inputs = read_inputs(blobs(60, 0), blobs(30, 1))
    schema = Schema.of(inputs)
    held, _ = Request("rca", {}, search=Search()).fresh(inputs, schema)
    with platform.using(platform.CPU):
        request = Request("rca", {"neighbors": "auto"}, search=Search())
        assert request.resumed(held, schema, "folder")[0].settings["neighbors"] == "xla"
    with pytest.raises(InputError, match="its neighbors is xla, not faiss"):
        Request("rca", {"neighbors": "faiss"}, search=Search()).resumed(held, schema, "folder")


@pytest.mark.parametrize(
    ("used", "given", "expected"),
    [("load", None, "false"), ("load", "true", "true"), ("score", None, "None")],
)
def test_a_verb_leaves_gpu_memory_to_other_runs_unless_told_not_to(used, given, expected):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    environment = {key: value for key, value in (os.environ | {name: given}).items() if value}
    code = f"import os, jaxts; jaxts.{used}; print(os.environ.get({name!r}))"
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.strip() == expected

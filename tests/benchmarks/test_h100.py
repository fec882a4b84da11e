"""What XLA's GPU compiler makes of the real programs. `make test-all` installs that compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

COMPILER = Path(sys.prefix, "cuda-compiler")


@pytest.mark.extended
@pytest.mark.skipif(not COMPILER.exists(), reason="XLA's GPU compiler is not installed")
def test_each_scan_is_one_cuda_graph_unless_the_user_says_otherwise():
    def counts(*cases, flags=""):
        output = subprocess.check_output(
            [sys.executable, "-m", "benchmarks.compiled", "--json", "--only", *cases],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONPATH": str(COMPILER), "XLA_FLAGS": flags},
        )
        return [(own["launches"], own["launches_in_loops"]) for own in json.loads(output).values()]

    # A run's call is the scan's graph, the clock, a graph, FAISS and a last graph.
    assert counts("default", "search") == [(5, 0), (1, 0)]
    ((_, in_loops),) = counts("search", flags="--xla_gpu_enable_command_buffer=")
    assert in_loops > 50

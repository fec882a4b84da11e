"""Check jaxts on one GPU and time it against its targets, in under 8 minutes and with no network.

With no GPU, it rehearses every part at small sizes. This process never starts JAX.
"""

import argparse
import contextlib
import importlib.util
import json
import multiprocessing
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jaxts
from benchmarks import reporting
from benchmarks.race import fresh_process
from jaxts.runtime import platform

_SECONDS = 465  # for all the parts together
_REHEARSAL_PATIENCE = 5  # a rehearsal's limits are this many times longer
RUN_STEPS, SAMPLED_STEPS = 60_000, 4_000

Figures = Iterator[tuple[str, float]]


class Setup(NamedTuple):
    """What every part is given."""

    on: platform.Platform
    scratch: Path
    neighbors: str = "faiss"

    @property
    def rehearses(self) -> bool:
        return self.on.name != platform.CUDA.name

    def shrunk(self, **others: Any) -> dict[str, Any]:
        """Settings with which a rehearsal's network compiles and trains quickly. A GPU has none."""
        small = {"network": "quick", "image_size": 8, "batch_size": 8, "target_vat": 0.0}
        no_warm_up_model = {"target_balance": "source", "teacher": 0.0}
        return small | no_warm_up_model | others if self.rehearses else {}


class Part(NamedTuple):
    function: str  # takes a `Setup`, and may yield `Figures`
    seconds: float  # its time limit


PARTS = {  # the most valuable go first, since the last may find the time used up
    "default-step": Part("benchmarks.gpu_timings:default_step", 60),
    "demo": Part("benchmarks.gpu_commands:demo", 120),
    "agreement": Part("benchmarks.gpu_agreement:check", 100),
    "step": Part("benchmarks.gpu_timings:preset_step", 90),
    "long-run": Part("benchmarks.gpu_commands:long_run", 100),
    "resume": Part("benchmarks.gpu_commands:resume", 100),
    "graphed-peer": Part("benchmarks.gpu_timings:graphed_peer", 150),
    "dinov2": Part("benchmarks.gpu_timings:dinov2", 90),
    "search": Part("benchmarks.gpu_commands:search", 90),
    "score": Part("benchmarks.gpu_timings:transfer_score", 60),
}


class Target(NamedTuple):
    """A figure's bounds on an H100 or H200. One with the unit × is a speed-up, so more is good."""

    title: str
    unit: str
    must: float
    aim: float

    def verdict(self, value: float) -> str:
        sign = -1 if self.unit == "×" else 1
        if sign * value <= sign * self.aim:
            return "meets the aim"
        return "meets the must" if sign * value <= sign * self.must else "MISSES the must"


TARGETS = {
    "default_step": Target("the defaults' step", " ms", 0.5, 0.3),
    "over_compiled": Target("the svhn-mnist step against the graphed peer", "×", 1, 2),
    "over_eager": Target("the same against eager PyTorch", "×", 8, 20),
    "long_run": Target(
        f"its {RUN_STEPS:,} steps with their evaluations, extrapolated from {{steps:,}}",
        " s",
        180,
        90,
    ),
    "long_run_share": Target("share of that run's loop that is not training", "%", 15, 5),
    "demo_share": Target("the same for the demo's second launch", "%", 15, 5),
    "dinov2": Target("DINOv2-small against eager PyTorch", "×", 1, 2),
    "first_launch": Target("the demo's first launch", " s", 60, 30),
    "second_launch": Target("its second launch", " s", 15, 8),
}


def run_parts(
    parts: Mapping[str, Part], setup: Setup, seconds: float
) -> tuple[dict[str, float], dict[str, str]]:
    """Run each part in a process of its own. Returns the figures, and why any part failed."""
    deadline, failures = time.monotonic() + seconds, {}
    (log := setup.scratch / "figures.jsonl").touch()
    for name, part in parts.items():
        print(f"\n=== {name} ===", flush=True)
        start = time.monotonic()
        if failure := _run(part.function, setup, log, min(part.seconds, deadline - start)):
            failures[name] = failure
        print(f"{name} {failure or 'passed'} ({time.monotonic() - start:.0f} s)", flush=True)
    return dict(map(json.loads, log.read_text().splitlines())), failures


def _run(function: str, setup: Setup, log: Path, seconds: float) -> str | None:
    if seconds <= 0:
        return "was left no time"
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=_as_a_group, args=(function, setup, log))
    process.start()
    try:
        # `join` would also wait for any child that has inherited the process's pipe.
        deadline = time.monotonic() + seconds
        while process.is_alive() and time.monotonic() < deadline:
            time.sleep(0.05)
        status = process.exitcode
    finally:  # nothing that the part has started may stay on the device
        process.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # type: ignore[arg-type]
        process.join()
    return "timed out" if status is None else "failed" if status else None


def _as_a_group(function: str, setup: Setup, log: Path) -> None:
    os.setsid()
    with log.open("a", buffering=1) as file:  # each figure outlasts a later failure
        for figure in pkgutil.resolve_name(function)(setup) or ():
            print(json.dumps(figure), file=file)


def print_targets(figures: Mapping[str, float], *, judged: bool) -> None:
    speedups = {
        f"over_{peer}": figures[peer] / figures["jaxts"]
        for peer in ("compiled", "eager")
        if {peer, "jaxts"} <= figures.keys()
    }
    rows, steps = [], figures.get("sampled_steps", SAMPLED_STEPS)
    for name, target in TARGETS.items():
        value = {**figures, **speedups}.get(name)
        measured = "not measured" if value is None else f"{value:,.2f}{target.unit}"
        verdict = target.verdict(value) if judged and value is not None else ""
        bounds = (f"{bound:g}{target.unit}" for bound in (target.must, target.aim))
        rows.append([target.title.format(steps=steps), measured, *bounds, verdict])
    reporting.print_table(["Figure", "Here", "Must, on an H100", "Aim", "Verdict"], rows)


def _find_device() -> tuple[platform.Platform, dict[str, Any]]:
    return platform.current(), reporting.environment()


def _has_nvidia_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True).returncode == 0


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    names = parser.parse_args(arguments).parts or PARTS
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"there is no part named {unknown[0]}; choose from {', '.join(PARTS)}")
    for ending in (signal.SIGTERM, signal.SIGHUP):  # a part's group does not receive them
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # jaxts would use all, and the peers one
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)  # a first launch must find nothing
    os.environ.update(PYTHONUNBUFFERED="1", HF_HUB_OFFLINE="1")

    start = time.monotonic()
    with fresh_process() as worker:
        on, environment = worker.submit(_find_device).result()
    print(f"jaxts is imported from {Path(jaxts.__file__).parent}.")
    print(", ".join(f"{name} {value}" for name, value in environment.items()))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAXTS_CACHE"] = f"{scratch}/cache"
        setup, patience, caveats = Setup(on, Path(scratch)), 1, []
        if setup.rehearses:
            if os.environ.get("JAX_PLATFORMS") != "cpu" and _has_nvidia_gpu():
                sys.exit(
                    "This machine has an NVIDIA GPU, but JAX cannot use it. Install "
                    '"jax[cuda13]", or set JAX_PLATFORMS=cpu to rehearse without it.'
                )
            patience = _REHEARSAL_PATIENCE
            caveats.append("No GPU was found: this is a rehearsal at small sizes, with no verdict.")
        elif not any(kind in environment["device"] for kind in ("H100", "H200")):
            caveats.append("The targets are for an H100 or H200, so this GPU gets no verdict.")
        if importlib.util.find_spec("faiss") is None:
            setup = setup._replace(neighbors="xla")
            caveats.append("FAISS is missing, so runs take the XLA search and get no verdict.")
        print(*caveats, sep="\n")
        parts = {name: Part(PARTS[name].function, patience * PARTS[name].seconds) for name in names}
        figures, failures = run_parts(parts, setup, patience * _SECONDS - time.monotonic() + start)

    print(f"\n=== {environment['device']}, after {time.monotonic() - start:.0f} s ===")
    print(*caveats, sep="\n")
    print_targets(figures, judged=not caveats)
    if failures:
        reasons = "; ".join(f"{name} {failure}" for name, failure in failures.items())
        sys.exit(f'{reasons}. To try again: make gpu PARTS="{" ".join(failures)}"')


if __name__ == "__main__":
    main()

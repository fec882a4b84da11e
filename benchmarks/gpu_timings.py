"""The parts of `benchmarks.gpu` that time one operation. Each contender has the device alone."""

from benchmarks import extraction, reporting, score, step
from benchmarks.gpu import Figures, Setup
from benchmarks.race import race


def default_step(setup: Setup) -> Figures:
    yield "default_step", _step_milliseconds(setup, "quick", "jaxts")


def preset_step(setup: Setup) -> Figures:
    for form in ("jaxts", "eager"):
        yield form, _step_milliseconds(setup, "small", form)


def graphed_peer(setup: Setup) -> Figures:
    yield "compiled", _step_milliseconds(setup, "small", "compiled")


def dinov2(setup: Setup) -> Figures:
    records = extraction.on_device(_rounds(setup), small=setup.rehearses)
    reporting.print_records(records)
    yield "dinov2", min(record["ratio"] for record in records[1:])


def transfer_score(setup: Setup) -> None:
    rows = 12_000 if setup.rehearses else score.VISDA_ROWS
    score.print_results([score.measure(rows, _rounds(setup), with_peer=True)])


def _step_milliseconds(setup: Setup, network: str, form: str) -> float:
    case, name = step.CASES[network], step.PEERS.get(form, form)
    contender = case.contender(form, setup.on, **setup.shrunk())
    timing = race({name: contender}, _rounds(setup))[name]
    reporting.print_table(
        [f"A step of {case.preset or 'the defaults'}", *reporting.TIMING_COLUMNS],
        [[name, *reporting.timing_cells(timing)]],
    )
    return 1e3 * timing.median


def _rounds(setup: Setup) -> int:
    return 1 if setup.rehearses else 3

"""Each kind of work is made slow in turn, and must be counted as what it is."""

import time

import pytest

import jaxts
from jaxts.runner import compilation, journal, program_cache
from jaxts.scores import faiss_search
from jaxts.store.opening import open_folder
from tests.samples import TINY_TABLE, blobs, metrics

DELAY = 0.4


@pytest.mark.parametrize(
    ("work", "owner", "name", "calls"),
    [
        ("scoring", faiss_search, "nearest", 3),  # inside the very program that trains
        ("saving", journal.Journal, "__call__", 2),  # the last save cannot hold its own time
        ("compiling", program_cache, "program", 2),
    ],
)
def test_throughput_leaves_out_other_work(work, owner, name, calls, tmp_path, monkeypatch, capsys):
    original = getattr(owner, name)

    def slowly(*arguments, **options):
        time.sleep(DELAY)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, slowly)
    compilation._slots.cache_clear()
    options = {"early_stop": True, **TINY_TABLE}  # with which a CPU waits for each save
    jaxts.fit(blobs(120, 0), blobs(90, 1), method="source-only", out=tmp_path, **options)
    spent = open_folder(tmp_path).records()[0].spent
    assert spent.steps == 60
    assert getattr(spent, work) >= calls * DELAY
    assert spent.training > 0
    # The parts add up to the whole, so no other holds that time too.
    assert sum(spent[1:]) == pytest.approx(metrics(tmp_path)[-1]["seconds"], abs=0.01)
    shown = f"{work} {getattr(spent, work):.1f} s"
    assert shown in capsys.readouterr().err
    report = (tmp_path / "report.html").read_text()
    assert shown in report
    assert f"{60 / spent.training:,.1f} steps/s" in report

import hypothesis
import pandas as pd
import pytest

import jaxts
from tests.samples import SPACE, TINY, TINY_TABLE, blobs, shifted_bars

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=20
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache_and_quick_reports(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # t-SNE would add seconds to every run. It has a test of its own.
        patch.setattr("jaxts.report.charts.embed", lambda features: features[:, :2])
        patch.setattr("jaxts.api.job.prepare_embedding", lambda: None)
        patch.setenv("JAXTS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def own_programs(request, monkeypatch):
    """A test may patch the code, so what it compiles or scouts is not served to another."""
    monkeypatch.setattr("jaxts.runner.program_cache._SOURCE_DIGEST", request.node.nodeid)


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A short RCA run on the bars. Tests that change it must copy it first."""
    source, target = shifted_bars()
    out = tmp_path_factory.mktemp("finished") / "run"
    return jaxts.fit(source, target, out=out, progress=False, **TINY)


@pytest.fixture(scope="session")
def table_run(tmp_path_factory):
    """The same for feature rows, with a header. The target is the source plus a constant."""
    folder = tmp_path_factory.mktemp("table")
    for name, (rows, labels) in {"source": blobs(120, 0), "target": blobs(90, 1, 50)}.items():
        table = pd.DataFrame(rows, columns=list("abcdef")).assign(kind=labels)
        table.assign(name=[f"row {n}" for n in table.index]).to_csv(
            folder / f"{name}.csv", index=False
        )
    return jaxts.fit(
        folder / "source.csv",
        folder / "target.csv",
        label_column="kind",
        id_column="name",
        out=folder / "run",
        progress=False,
        **TINY_TABLE,
    )


@pytest.fixture(scope="session")
def finished_search(tmp_path_factory):
    out = tmp_path_factory.mktemp("search") / "search"
    source, target = blobs(120, 0), blobs(90, 1, 50)
    return jaxts.adapt(source, target, space=SPACE, out=out, progress=False, **TINY_TABLE)

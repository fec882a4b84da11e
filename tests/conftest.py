import hypothesis
import pytest

import jaxts
from tests.samples import TINY, shifted_bars

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=20
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXTS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A short RCA run on the bars. Tests that change it must copy it first."""
    source, target = shifted_bars()
    out = tmp_path_factory.mktemp("finished") / "run"
    return jaxts.fit(source, target, out=out, progress=False, **TINY)

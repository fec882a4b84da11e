import re
import shlex
from pathlib import Path

import pytest

from jaxts.cli.main import make_parser
from jaxts.config.defaults import FEATURE_ROWS, FINE_TUNING
from jaxts.config.resolving import resolve
from jaxts.methods import METHODS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_example(page):
    names = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[0], names)
    return names


def test_the_readme_example():
    result = run_example("README.md")["result"]
    assert 1.5 < result.value < 2


def test_the_example_of_stacked_checkpoints():
    assert run_example("docs/score.md")["best"] == 1


def test_the_example_of_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/training.md")
    assert (names["predictions"].labels == names["labels"][900:]).mean() > 0.5
    assert names["result"].oracle_accuracy is None


@pytest.mark.extended
def test_the_example_of_an_own_encoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/networks.md")
    assert (names["predictions"].labels == names["labels"][900:]).mean() > 0.5


@pytest.mark.extended
def test_the_example_of_a_search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/selection.md")
    assert {row["settings"]["method"] for row in names["result"].ranking} == {"source-only", "dan"}
    assert (names["predictions"].labels == names["labels"][900:]).mean() > 0.8


def test_each_documented_command_parses():
    commands = [
        shlex.split(line, comments=True)
        for page in PAGES
        for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S)
        for line in re.findall(r"^jaxts (.*)", block, re.M)
    ]
    assert len(commands) > 10
    for command in commands:
        assert callable(make_parser().parse_args([word for word in command if word != "..."]).run)


def test_links_lead_somewhere_and_reach_every_page():
    linked = set()
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
            path = (page.parent / file).resolve() if file else page
            assert path.exists()
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
            linked.add(path)
    assert linked >= {page.resolve() for page in PAGES[1:]}


@pytest.mark.parametrize("method", METHODS)
def test_every_setting_is_documented_with_its_default(method):
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    for name, default in resolve(method, None, {}).settings().items():
        shown = "off" if default is False else str(default).removesuffix(".0")
        assert f"| `--{name.replace('_', '-')}` | {shown} |" in text
    for name, default in FEATURE_ROWS.items():
        assert f"| `--{name.replace('_', '-')}` | {default} | {FINE_TUNING[name]} |" in text

import itertools
import re
import shlex
from pathlib import Path

import pytest
import sklearn

import jaxts
from jaxts.api.evaluate import Evaluation
from jaxts.api.refine import Refinement
from jaxts.api.results import Result, SearchResult
from jaxts.cli.main import main, make_parser
from jaxts.config.defaults import FEATURE_ROWS, FINE_TUNING
from jaxts.config.resolving import resolve
from jaxts.methods import METHODS
from jaxts.refining.measures import Measures

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def run_example(page, index=0):
    names = {"__name__": __name__}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[index], names)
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
def test_the_example_of_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_example("docs/text.md")["labels"].tolist() == ["good", "bad"]


@pytest.mark.extended
def test_the_example_of_a_search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/selection.md")
    assert {row["settings"]["method"] for row in names["result"].ranking} == {"source-only", "dan"}
    assert (names["predictions"].labels == names["labels"][900:]).mean() > 0.8


def test_the_example_of_an_own_loop_gains_by_adapting():
    def accuracy(names):
        logits = names["chosen"]["head"](names["chosen"]["encoder"](names["target"]))
        return (logits.argmax(axis=1) == names["y"][900:]).mean()

    example = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/own-code.md").read_text("utf-8"), re.S
    )[0]
    exec(example.replace("ramp * adapt", "0"), unadapted := {})
    assert accuracy(run_example("docs/own-code.md")) > max(0.85, accuracy(unadapted) + 0.03)


@pytest.mark.extended
def test_the_example_of_an_own_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/own-code.md", 1)
    assert len(names["search"].ranking) == 4
    assert (names["run"].model.predict(names["target"]).labels == names["y"][900:]).mean() > 0.8


@pytest.mark.extended
def test_the_examples_of_the_estimator():
    assert run_example("docs/scikit-learn.md")["accuracy"] > 0.8
    with sklearn.config_context():
        names = run_example("docs/scikit-learn.md", 1)
    assert min((names["predicted"] == names["y"][900:]).mean(), *names["scores"]) > 0.7


def test_the_example_of_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_example("docs/api.md")
    assert 0.6 < names["estimate"].low < names["measured"].value < names["estimate"].high


def test_the_reference_has_every_name_and_field():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    fields = [
        own.__annotations__ for own in (Result, SearchResult, Refinement, Evaluation, Measures)
    ]
    assert {*jaxts.__all__, *itertools.chain(*fields)} <= named


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["photos", "table", "text"])
def test_a_guide_runs_as_written(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / f"docs/guide-{kind}.md").read_text("utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", guide, re.S):
        if language == "python":
            exec(block, {})
        else:
            assert not any(main(shlex.split(line)[1:]) for line in block.splitlines())
    out = capsys.readouterr().out
    assert "Labels: 20 used" in out
    assert float(re.search(r"([\d.]+)% \(.* accuracy\n", out)[1]) > 60
    assert (tmp_path / "export/model.jaxexport").exists()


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


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"logistic", "teacher"}))
def test_every_setting_is_documented_with_its_default(method):
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    for name, default in resolve(method, None, {}).settings().items():
        shown = ("off", "on")[default] if isinstance(default, bool) else str(default)
        shown = shown.removesuffix(".0")
        assert f"| `--{name.replace('_', '-')}` | {shown} |" in text
    usual = resolve("rca", None, {}).settings()
    for name, default in FEATURE_ROWS.items():
        assert (
            f"| `--{name.replace('_', '-')}` | {default} | {(usual | FINE_TUNING)[name]} |".replace(
                ".0 ", " "
            )
            in text
        )

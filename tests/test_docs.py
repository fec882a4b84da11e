import re
from pathlib import Path

from jaxts.runs.config import Config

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


def test_links_lead_somewhere_and_reach_every_page():
    linked = {
        (page.parent / link).resolve()
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    }
    assert all(path.exists() for path in linked)
    assert linked >= {page.resolve() for page in PAGES[1:]}


def test_every_setting_is_documented_with_its_default():
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    for name, default in Config.resolve("rca", None, {}).settings().items():
        shown = "off" if default is False else str(default).removesuffix(".0")
        assert f"| `--{name.replace('_', '-')}` | {shown} |" in text

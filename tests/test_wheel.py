import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent


@pytest.mark.extended
def test_the_default_run_works_from_the_wheel_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("jaxts_uda-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        shipped = {
            name for name in archive.namelist() if name.endswith((".py", ".html", ".css", ".js"))
        }
    sources = {
        path.relative_to(ROOT).as_posix()
        for kind in ("py", "html", "css", "js")
        for path in ROOT.glob(f"jaxts/**/*.{kind}")
    }
    assert shipped == sources | {"train/rca.py"}
    (entry_points,) = tmp_path.glob("site/*.dist-info/entry_points.txt")
    assert "jaxts = jaxts.cli.entry:run" in entry_points.read_text()

    output = subprocess.check_output(
        [sys.executable, "-m", "train.rca", "--steps=4", "--target-vat=0"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert re.search(r"Chosen step: +4 of 4\nTransfer Score: +-?\d\.\d+\n", output)
    assert re.search(r"Target accuracy \(oracle\): [\d.]+% \(source-only: [\d.]+%\)", output)
    assert len(list(tmp_path.glob("runs/rca-quick-*/**/summary.json"))) == 2
    assert len(list(tmp_path.glob("runs/rca-quick-*/**/report.html"))) == 2


@pytest.mark.parametrize(
    ("system", "machine", "package"),
    [
        ("linux", "x86_64", "tensorflow-cpu"),
        ("win32", "AMD64", "tensorflow-cpu"),
        ("linux", "aarch64", "tensorflow"),
        ("darwin", "arm64", "tensorflow"),
    ],
)
def test_each_platform_gets_a_tensorflow_that_is_built_for_it(system, machine, package):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    wanted = map(Requirement, project["project"]["optional-dependencies"]["tfds"])
    platform = {"sys_platform": system, "platform_machine": machine}
    assert [r.name for r in wanted if r.marker and r.marker.evaluate(platform)] == [package]

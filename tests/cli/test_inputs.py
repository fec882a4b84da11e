"""The data flags, through a dry run."""

import numpy as np
import pytest

from jaxts.cli.main import main
from tests.samples import contents


@pytest.fixture
def dry_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.csv").write_text("a,b,note,label\n1,2,x,cat\n3,4,z,dog\n")
    (tmp_path / "y.txt").write_text("fox\nfox\nhen\n")
    np.save("x.npy", np.eye(3, 2))

    def dry_run(flags, command="adapt"):
        before = contents(tmp_path)
        status = main([*command.split(), "--dry-run", *flags.split()])
        assert contents(tmp_path) == before
        return status, "".join(capsys.readouterr())

    return dry_run


@pytest.mark.parametrize("command", ["adapt", "train rca"])
def test_every_repeated_input_is_used(dry_run, command):
    sources = "--source x.npy --source-labels y.txt --source s.csv"
    status, said = dry_run(f"{sources} --target x.npy --target s.csv --ignore-column 3", command)
    assert status == 0
    assert said.splitlines() == [
        "Source:  x.npy: 3 rows of 2 features; 2 of 'fox', 1 of 'hen'",
        "Source:  s.csv: 2 rows of 2 features; 1 of 'cat', 1 of 'dog'",
        "Target:  x.npy: 3 rows of 2 features",
        "Target:  s.csv: 2 rows of 2 features",
        "Oracle:  s.csv: 2 labels of 2 classes",
        "Classes: 4: 'cat', 'dog', 'fox', 'hen'",
        "Columns: label: 'label'",
        "         number: 'a', 'b'",
        "         left out (ignored): 'note'",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label-column a --label-column b", "--label-column takes one value"),
        ("--source-labels y.txt --source-labels y.txt", "after its own source"),
        ("--ignore-column a --categorical a", "both to ignore and to use"),
        ("--steps 0", "steps"),
    ],
)
def test_flags_that_contradict_each_other_are_refused(dry_run, flags, message):
    status, said = dry_run(f"--source s.csv --target s.csv {flags}")
    assert (status, said.count("\n")) == (2, 1)
    assert message in said


def test_a_repeated_setting_says_which_value_counts(dry_run):
    status, said = dry_run("--source s.csv --target s.csv --steps 3 --steps=4")
    assert (status, "--steps 4 replaces the earlier 3" in said) == (0, True)

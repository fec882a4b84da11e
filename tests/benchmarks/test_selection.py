import functools

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import jaxts
from benchmarks import row_shifts, selection
from benchmarks.baselines.plain import plain
from tests.api.test_balance import SOURCE, TARGET, TRUTH


@pytest.mark.parametrize(
    ("classes", "way", "counts"),
    [(2, "tail", [25, 100]), (2, "half", [12, 100]), (3, "half", [0, 100, 100])],
)
def test_thinning_leaves_the_stated_balance(classes, way, counts):
    labels = np.arange(100 * classes) % classes
    kept = labels[row_shifts.thinned(labels, way, seed=1)]
    assert sorted(np.bincount(kept, minlength=classes)) == counts


def test_gains_come_from_the_kept_predictions(tmp_path, monkeypatch, capsys):
    shift = row_shifts.Shift("made up", SOURCE, (TARGET, TRUTH))
    monkeypatch.setattr(selection, "shifts", lambda *_: [shift])
    arguments = ["--data=unused", f"--records={tmp_path}", "--methods", "teacher"]
    selection.main(arguments)
    monkeypatch.setattr(selection, "measure", None)
    selection.main(arguments)
    ours, theirs = (
        np.load(tmp_path / f"accuracy/made up/{name}.npz")["predicted"]
        for name in ("teacher", "plain")
    )
    with pytest.warns(UserWarning, match="classes not in y_true"):
        balanced = balanced_accuracy_score(TRUTH, ours) - balanced_accuracy_score(TRUTH, theirs)
    table = " ".join(capsys.readouterr().out.split())
    accuracy, baseline = (100 * np.mean(predicted == TRUTH) for predicted in (ours, theirs))
    assert table.count(f"| made up | {baseline:.1f} | {accuracy - baseline:+.1f} |") == 2
    assert f"| mean, in balanced accuracy | | {100 * balanced:+.1f} |" in table


def test_a_family_is_never_tuned_on_itself(monkeypatch):
    blends = [selection.Blend(*np.eye(6)[place]) for place in (0, 1)]
    monkeypatch.setattr(selection, "_BLENDS", blends)

    def kept(right):
        guesses = np.eye(2)[[[int(place != right)] * 4 for place in range(5)]]
        theirs = {"truth": np.zeros(4, int), "predicted": np.ones(4, int)}
        return {"plain": theirs, "teacher": {"guesses": guesses}}

    results = {"a 1": kept(0), "a 2": kept(0), "b 1": kept(1)}
    assert selection.with_each_family_left_out(results).tolist() == [0, 0, 0]
    assert selection.with_each_family_left_out(results | {"c": kept(0)})[2:].tolist() == [0, 100]


def test_a_draw_of_labels_is_what_query_and_refine_would_do(tmp_path, monkeypatch, capsys):
    truth = np.where(np.arange(len(TRUTH)) % 9, TRUTH, SOURCE[1][0])
    shift = row_shifts.Shift("made up", SOURCE, (TARGET, truth))
    pool = {"space": [{"method": "teacher"}], "steps": 20}
    monkeypatch.setattr(jaxts, "adapt", functools.partial(jaxts.adapt, **pool))
    monkeypatch.setattr(selection, "shifts", lambda *_: [shift])
    selection.main(["--data=unused", f"--records={tmp_path}", "--labels", "--draws=1"])

    folder = tmp_path / "accuracy/made up/search"
    rows = jaxts.query(folder, 20)
    estimate = jaxts.refine(folder, {row: truth[row] for row in rows}).accuracy
    ours, theirs = (
        np.delete(predicted == truth, rows).mean()
        for predicted in (jaxts.load(folder).predict(TARGET).labels, plain(*SOURCE, TARGET))
    )
    line = next(own for own in capsys.readouterr().out.splitlines() if own.startswith("| 20 "))
    cells = [cell.strip() for cell in line.split("|")]
    assert cells[2] == f"{100 * (ours - theirs):+z.1f}"
    assert cells[7] == f"{100 * (estimate.high - estimate.low):.1f}"

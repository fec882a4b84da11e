import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from benchmarks import row_shifts, selection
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
    accuracy, plain = (100 * np.mean(predicted == TRUTH) for predicted in (ours, theirs))
    assert table.count(f"| made up | {plain:.1f} | {accuracy - plain:+.1f} |") == 2
    assert f"| mean, in balanced accuracy | | {100 * balanced:+.1f} |" in table


def test_a_family_is_never_tuned_on_itself(monkeypatch):
    blends = [selection.Blend(*np.eye(6)[place]) for place in (0, 1)]
    monkeypatch.setattr(selection, "_BLENDS", blends)

    def kept(right):
        guesses = np.eye(2)[[[int(place != right)] * 4 for place in range(5)]]
        plain = {"truth": np.zeros(4, int), "predicted": np.ones(4, int)}
        return {"plain": plain, "teacher": {"guesses": guesses}}

    results = {"a 1": kept(0), "a 2": kept(0), "b 1": kept(1)}
    assert selection.with_each_family_left_out(results).tolist() == [0, 0, 0]
    assert selection.with_each_family_left_out(results | {"c": kept(0)})[2:].tolist() == [0, 100]

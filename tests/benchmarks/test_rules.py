import json
import shutil

import numpy as np
import pytest
from scipy.stats import spearmanr

from benchmarks import rules
from benchmarks.shifts import Shift
from tests.samples import metrics


def test_regret_and_correlation_come_from_the_kept_records(finished_search, tmp_path, capsys):
    folder = shutil.copytree(finished_search.folder, tmp_path / "no-shift-0")
    rng = np.random.default_rng(0)
    lines = [line | {"oracle_accuracy": rng.random()} for line in metrics(folder)]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    accuracies, mmds = 100 * np.array([(x["oracle_accuracy"], x["mmd"]) for x in lines]).T

    rules.main([f"--records={tmp_path}", "--json"])
    result = json.loads(capsys.readouterr().out)["rules"]["no-shift"]
    assert result["oracle_best"] == accuracies.max()
    assert result["oracle_picks"]["MMD"] == accuracies[mmds.argmin()]
    assert result["oracle_picks"]["a random checkpoint"] == pytest.approx(accuracies.mean())
    assert result["rank_correlations"]["MMD"] == pytest.approx(-spearmanr(mmds, accuracies)[0])
    rules.main([f"--records={tmp_path}"])
    regret = accuracies.max() - accuracies[mmds.argmin()]
    assert f"| MMD | {regret:.1f} | {regret:.1f} |" in " ".join(capsys.readouterr().out.split())


def test_a_shift_can_be_made_imbalanced_or_absent(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.arange(200.0)[:, None], y=np.arange(200) % 5)
    target = Shift("a.npz", "a.npz", largest_share=0.8).datasets(tmp_path)["target"]
    assert (len(target), np.mean(target.labels == 0)) == (50, 0.8)
    halves = Shift("a.npz", "a.npz", halved=True).datasets(tmp_path)
    assert sorted(np.concatenate([half.x[:] for half in halves.values()]).ravel()) == [*range(200)]

import json
import re
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

import jaxts
from jaxts.api import candidates
from jaxts.cli.main import main
from jaxts.validators import VALIDATORS
from tests.scores.test_validators import candidate
from tests.test_docs import ROOT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, spread=0.5, **changes):
    arrays = candidate(spread=spread)._asdict() | {"pool_probabilities": None} | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


def broken():
    return save("nan.npz", source_features=np.full((200, 16), np.nan))


def refusal(capsys, *paths):
    assert main(["score", *paths]) == 2
    output, error = capsys.readouterr()
    assert (output, error.count("\n")) == ("", 1)
    return error


def test_json_is_ranked_and_strict(capsys):
    assert main(["score", broken(), save("poor.npz", 3), save("./good.npz"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    good, poor, nan = result["candidates"]
    assert [result["best"], poor["path"], nan["path"]] == ["./good.npz", "poor.npz", "nan.npz"]
    assert result["within_sampling_error"] is False
    assert all(nan[name] is None for name in VALIDATORS)
    expected = jaxts.score(*candidate()[:3])
    parts = [good[name] for name in ("transfer_score", *expected._fields[1:])]
    np.testing.assert_allclose(parts, expected, atol=1e-5)
    assert 0 < good["sampling_error"] < 0.02
    logits = np.stack([candidate().logits, candidate(spread=3).logits])
    agreement = logits.argmax(2) == softmax(logits, axis=2).mean(0).argmax(1)
    assert [good["ensv"], poor["ensv"]] == pytest.approx(agreement.mean(1))


def test_a_folder_stands_for_its_npz_files_and_a_checkpoint_gets_a_pointer(capsys):
    assert "holds no .npz file" in refusal(capsys, ".")
    Path("model.pt").touch()
    assert "docs/score.md" in refusal(capsys, "model.pt")
    files = [save("good.npz"), save("poor.npz", 3)]
    assert main(["score", ".", "--json"]) == 0
    assert [each["path"] for each in json.loads(capsys.readouterr().out)["candidates"]] == files


def test_the_table_fits_80_columns_and_keeps_names_as_text(capsys):
    assert main(["score", broken(), save("[red]a.npz"), save("b\n.npz", 3)]) == 0
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 80
    value = jaxts.score(*candidate()[:3]).value
    assert re.search(
        rf"^1 +{value:.4f} .*  \[red]a.npz\n2 .* 'b\\n.npz'\n3 +nan .* nan.npz$", output, re.M
    )
    assert "Best: [red]a.npz" in output
    assert "within sampling error" not in output


def test_a_near_tie_is_said(capsys):
    assert main(["score", save("a.npz", 0.505), save("b.npz")]) == 0
    assert "Best: b.npz\nThe top two are within sampling error" in capsys.readouterr().out


@pytest.mark.parametrize("sizes", [{"rows": 299}, {"classes": 4}])
def test_other_rows_or_classes_are_not_comparable(capsys, sizes):
    other = save("b.npz", **candidate(**sizes)._asdict())
    assert "not comparable: b.npz has" in refusal(capsys, save("a.npz"), other)


def test_only_nan_is_an_error(capsys):
    assert "NaN or infinity in nan.npz" in refusal(capsys, broken())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": np.ones((5, 16))}, "weights .* transpose it"),
        ({"logits": None}, "has no array named logits; it holds features, weights"),
        ({"logits": np.ones(300)}, "logits must have shape"),
        ({"logits": np.ones((2, 2_001))}, "logits has 2,001 classes"),
        ({"features": np.array([{}])}, "cannot be read .* Python objects"),
        ({"features": np.ones((300, 16), jnp.bfloat16)}, "features .* save it as float32"),
        ({"source_labels": np.full(200, "cat")}, "source_labels must hold real numbers"),
        ({"source_labels": np.full(200, 5)}, "source_labels must be class indices from 0 to 4"),
    ],
)
def test_a_bad_array_is_named_with_its_file(capsys, changes, message):
    assert re.search(f"error: bad.npz: {message}", refusal(capsys, save("bad.npz", **changes)))


def test_unusable_files(capsys, monkeypatch):
    Path("cut.npz").write_bytes(Path(save("a.npz")).read_bytes()[:-500])
    assert "cut.npz: cannot be read" in refusal(capsys, "cut.npz")
    assert "none.npz: no such file" in refusal(capsys, "none.npz")
    np.savez_compressed("big.npz", features=np.zeros(10**6), logits=0, weights=0)
    monkeypatch.setattr(candidates, "MAX_BYTES", 10**6)
    assert "save fewer rows" in refusal(capsys, "big.npz")


def test_a_square_kernel_is_refused_only_when_the_logits_show_it_transposed():
    rng = np.random.default_rng(0)
    features, kernel = rng.normal(size=(50, 4)), rng.normal(size=(4, 4))

    def read(logits, weights):
        np.savez("a.npz", features=features, logits=logits, weights=weights)
        candidates.read_candidate(Path("a.npz"))

    logits = 3 * features @ kernel + rng.normal(size=4)
    read(logits, kernel)
    read(np.tanh(logits), kernel)
    read(0 * logits, kernel.T)
    read(features @ (kernel + kernel.T), kernel + kernel.T)
    with pytest.raises(jaxts.InputError, match=r"a\.npz: weights .* transpose it"):
        read(logits, kernel.T)


def test_the_command_starts_without_heavy_libraries():
    program = "import sys, jaxts.cli.main; print(*{'sklearn', 'scipy', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b""


@pytest.mark.extended
def test_the_pytorch_example_writes_a_file_that_is_scored(capsys):
    import torch

    torch.manual_seed(0)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/score.md").read_text("utf-8"), re.S)
    (block,) = (block for block in blocks if "import torch" in block)
    encoder, head = torch.nn.Linear(3, 16), torch.nn.Linear(16, 5)
    exec(block, {"encoder": encoder, "head": head, "target_batches": torch.randn(3, 100, 3)})
    assert main(["score", "epoch-10.npz", "--json"]) == 0
    (scored,) = json.loads(capsys.readouterr().out)["candidates"]
    assert scored["uniformity"] == pytest.approx(jaxts.uniformity(head.weight.detach().numpy().T))
    assert not {"ensv", "mmd"} & set(scored)

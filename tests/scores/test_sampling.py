import jax
import numpy as np
import pytest

from jaxts.validators import sampling_error, transfer_score

WEIGHTS = np.random.default_rng(0).normal(size=(8, 3))


def target(seed, sharpness):
    rng = np.random.default_rng(seed)
    features = WEIGHTS.T[rng.integers(3, size=200)] + 0.7 * rng.normal(size=(200, 8))
    return features, sharpness * features @ WEIGHTS


# Flat logits leave only the error of the Hopkins statistic.
@pytest.mark.parametrize("sharpness", [0, 0.5])
@pytest.mark.parametrize("part", ["value", "probes"])
def test_it_matches_the_spread_over_repeated_draws(part, sharpness):
    scores, errors = [], []
    for seed in range(150):
        arrays, key = target(seed if part == "value" else 0, sharpness), jax.random.key(seed)
        scores.append(transfer_score(*arrays, WEIGHTS, key=key))
        errors.append(getattr(sampling_error(*arrays, key=key), part))
    assert np.mean(errors) == pytest.approx(np.std(scores), rel=0.2)


def test_special_inputs():
    features, logits = target(0, 1)
    assert sampling_error(0 * features, 0 * logits).value == pytest.approx(0, abs=1e-6)
    assert np.isfinite(sampling_error(features[:2], logits[:2])).all()
    logits[:, 0] = -np.inf
    assert np.isfinite(sampling_error(features, logits)).all()
    features[3, 3] = np.nan
    assert np.isnan(sampling_error(features, logits)).all()

import jax
import numpy as np
import pytest

import jaxts
from benchmarks.training import prepared_for
from jaxts.data.inputs import read_inputs
from jaxts.methods import RCA
from jaxts.runner.guiding import Guiding
from jaxts.runner.trainer import Outcome, Trainer
from tests.samples import TINY, bars, blobs, metrics, shifted_bars


def guide_for(source, target, **settings):
    prepared = prepared_for("rca", read_inputs(source, target), **settings)
    return Guiding(prepared).guide(0, jax.devices())


def drawn_shares(strata):
    return np.diff(strata.cumulative, prepend=0)


def test_a_scout_finds_the_balance_of_images_and_both_domains_are_drawn_by_it():
    images, labels = bars(300, seed=1)
    kept = (labels == "across") | ((labels == "down") & (np.arange(300) < 75))
    guide = guide_for(bars(120, seed=0), images[kept] + 90, **TINY)
    assert np.mean(np.unique(labels)[guide.teacher.of_rows] == labels[kept]) > 0.95
    roots = np.sqrt(np.array([0, 0.8, 0.2]) + 0.1 / 3)
    np.testing.assert_allclose(drawn_shares(guide.source), roots / roots.sum(), atol=0.03)
    np.testing.assert_allclose(drawn_shares(guide.target), [0, 0.65, 0.35], atol=0.1)


@pytest.mark.parametrize("eval_every", [1, 7, 350, 10**9])
def test_a_scouts_length_does_not_depend_on_how_often_the_run_is_evaluated(eval_every, monkeypatch):
    calls = []

    def advance(trainer, count):
        calls.append(count)
        return [Outcome(jax.device_get(trainer._state), {}, None)]

    monkeypatch.setattr(Trainer, "advance", advance)
    monkeypatch.setattr("jaxts.runner.scouting._SKILLED", -np.inf)  # so there is no second scout
    source, (target, _) = shifted_bars()
    guide_for(source, target, **TINY | {"steps": 1200, "eval_every": eval_every})
    assert calls == [100] * 6


@pytest.mark.extended
def test_a_second_scout_reads_classes_that_lie_in_brightness_alone():
    labels = np.arange(240) % 3
    images = np.random.default_rng(0).integers(0, 60, (240, 8, 8)) + 70 * labels[:, None, None]
    guide = guide_for((images[:120], labels[:120]), images[120:], **TINY)
    np.testing.assert_array_equal(guide.teacher.of_rows, labels[120:])


@pytest.mark.extended
def test_a_scout_that_diverges_tells_nothing():
    source, (target, _) = shifted_bars()
    guide = guide_for(source, target, **TINY, learning_rate=1e30)
    assert (guide.target, guide.teacher) == (None, None)
    np.testing.assert_allclose(drawn_shares(guide.source), 1 / 3, atol=1e-6)


@pytest.mark.extended
def test_streamed_images_get_the_same_guesses(finished_run, tmp_path):
    jaxts.fit(*shifted_bars(), out=tmp_path, stream="always", progress=False, **TINY)
    streamed, resident = (metrics(folder)[0] for folder in (tmp_path, finished_run.folder))
    assert streamed["loss_teacher"] == pytest.approx(resident["loss_teacher"], rel=0.01)


def test_rows_whose_balance_is_nearly_the_sources_are_drawn_by_that():
    rows, labels = blobs(150, 1)
    for dropped, expected in ((4, [1, 1, 1]), (40, np.sqrt([10 + 11 / 3, *[50 + 11 / 3] * 2]))):
        kept = np.delete(np.arange(150), np.flatnonzero(labels == -1)[:dropped])
        shares = drawn_shares(guide_for(blobs(120, 0), rows[kept]).source)
        np.testing.assert_allclose(shares, expected / np.sum(expected), atol=0.005)


def test_a_search_that_is_told_of_an_uneven_balance_expects_that_one(tmp_path):
    rows, labels = blobs(300, 0)
    kept = (labels == labels[0]) | (np.arange(300) < 45)
    options = {"space": [{"method": "adabn"}], "steps": 50, "progress": False}
    data = rows[kept], labels[kept]
    jaxts.adapt(data, data[0] + 1, target_balance="source", out=tmp_path, **options)
    # Expecting even shares makes it 0 for any model.
    assert 1e-4 < abs(metrics(tmp_path)[-1]["surprise"]) < 0.2


def test_a_fading_teacher_gives_way_as_the_ramp_rises():
    fading, staying = (RCA(teacher=2, teacher_fades=fades, ramp=0.4) for fades in (True, False))
    weights = [[m.term_weight("teacher", p) for p in (0, 0.1, 0.4, 1)] for m in (fading, staying)]
    np.testing.assert_allclose(weights, [[2, 1.5, 0, 0], [2] * 4], atol=1e-6)


def test_nothing_is_compiled_ahead_for_a_scout_that_cannot_train():
    (images, labels), (target, _) = shifted_bars()
    for rows, scouts in ((3, False), (30, True)):
        inputs = read_inputs((images[:rows], labels[:rows]), target)
        assert Guiding(prepared_for("rca", inputs, **TINY)).scouts(0) == scouts


@pytest.mark.parametrize("settings", [{}, {"target_balance": "source"}, {"teacher": 0}])
def test_a_program_that_is_compiled_before_the_scout_ends_fits_its_guide(settings):
    source, (target, _) = shifted_bars()
    guiding = Guiding(prepared_for("rca", read_inputs(source, target), **TINY, **settings))
    guides = guiding.likely_guide(0), guiding.guide(0, jax.devices())
    likely, real = (jax.tree.map(jax.typeof, guide) for guide in guides)
    assert likely == real

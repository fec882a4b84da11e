import flax.linen
import jax
import numpy as np
import pytest
from flax import nnx

import jaxts
from jaxts.models.parts import OwnEncoder
from tests.samples import TINY_TABLE, assert_trees_equal, blobs, save_images, shifted_bars

SOURCE, TARGET = shifted_bars()
BATCH = np.random.default_rng(0).normal(size=(16, 8, 8, 1)).astype("f")


class Encoder(nnx.Module):
    def __init__(self, seed=0, width=12, activation=nnx.relu):
        rngs = nnx.Rngs(seed)
        self.linear = nnx.Linear(64, width, rngs=rngs)
        self.norm = nnx.BatchNorm(width, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.activation = activation

    def __call__(self, images):
        flat = images.reshape(images.shape[0], 64)
        return self.dropout(self.activation(self.norm(self.linear(flat))))


def fit(out, encoder, source=SOURCE, target=TARGET, **settings):
    settings = TINY_TABLE | {"learning_rate": 0.01} | settings
    return jaxts.fit(source, target, encoder=encoder, out=out, progress=False, **settings)


def test_it_trains_loads_and_exports_and_the_module_is_untouched(tmp_path):
    encoder = Encoder(width=48)
    result = fit(tmp_path / "run", encoder)
    assert result.oracle_accuracy > 0.8
    np.testing.assert_array_equal(encoder.linear.kernel[...], Encoder(width=48).linear.kernel[...])
    np.testing.assert_array_equal(encoder.norm.mean[...], 0)
    trained = saved_state_of(tmp_path / "run", encoder)
    assert np.abs(trained["linear"]["kernel"] - encoder.linear.kernel[...]).max() > 0.01

    predictor = jaxts.load(result.folder, encoder=Encoder(seed=5, width=48))
    predictions = predictor.predict(TARGET[0])
    assert np.mean(predictions.labels == TARGET[1]) == result.oracle_accuracy
    predictor.export(tmp_path / "export")
    program = jax.export.deserialize(bytearray((tmp_path / "export/model.jaxexport").read_bytes()))
    logits = program.call(TARGET[0][..., None].astype("f"))
    np.testing.assert_allclose(logits, predictions.logits, atol=1e-4)

    with pytest.raises(jaxts.InputError, match="trained with your own encoder"):
        jaxts.load(result.folder)
    with pytest.raises(jaxts.InputError, match="encoder of these shapes"):
        jaxts.load(result.folder, encoder=Encoder())
    for other in (Encoder(seed=1, width=48), Encoder(width=48, activation=nnx.tanh)):
        with pytest.raises(jaxts.InputError, match="other weights or code"):
            fit(result.folder, other)


def saved_state_of(folder, encoder):
    return jaxts.load(folder, encoder=encoder).variables.params["backbone"]


@pytest.mark.extended
def test_frozen_features_are_extracted_again_when_a_file_changes(tmp_path):
    source = save_images(tmp_path / "source", *SOURCE)
    target = save_images(tmp_path / "target", *TARGET)

    def accuracy(out):
        options = {"frozen": True, "method": "source-only", "steps": 20}
        result = fit(tmp_path / out, Encoder(width=48), source, target, **options)
        predictions = jaxts.load(result.folder, encoder=Encoder(3, 48)).predict(target)
        truth = [name.split("/")[0] for name in predictions.ids]
        assert np.mean(predictions.labels == truth) == result.oracle_accuracy
        return result.oracle_accuracy

    before = accuracy("first")
    save_images(target, SOURCE[0][:90], TARGET[1])
    assert accuracy("second") > before


def test_batch_statistics_come_back_and_dropout_follows_the_key():
    own = OwnEncoder(module := Encoder(), (8, 8, 1))
    params = own.init().params
    (first, measured), (again, _), (other, _) = (
        own.train(params, BATCH, jax.random.key(seed)) for seed in (1, 1, 2)
    )
    linear = BATCH.reshape(16, 64) @ np.asarray(module.linear.kernel[...])
    np.testing.assert_allclose(measured["norm"]["mean"], linear.mean(axis=0), atol=1e-5)
    assert_trees_equal(first, again)
    assert not np.array_equal(first, other)
    expected = np.maximum((linear - linear.mean(0)) / np.sqrt(linear.var(0) + 1e-5), 0)
    np.testing.assert_allclose(own.infer(params, measured, BATCH), expected, atol=1e-4)


def test_a_linen_module_works_through_the_bridge_and_its_pixels_are_averaged():
    linen = flax.linen.Conv(5, (3, 3))
    with pytest.raises(jaxts.InputError, match="ToNNX"):
        OwnEncoder(linen, (8, 8, 1))
    module = nnx.bridge.ToNNX(linen, rngs=nnx.Rngs(0)).lazy_init(BATCH)
    own = OwnEncoder(module, (8, 8, 1))
    np.testing.assert_allclose(own.infer(*own.init(), BATCH), module(BATCH).mean((1, 2)), atol=1e-6)


def test_an_encoder_that_cannot_take_the_data_is_explained(tmp_path):
    with pytest.raises(jaxts.InputError, match=r"cannot be called on a batch of shape \[2, 6\]"):
        fit(tmp_path, Encoder(), blobs(9, 0), blobs(9, 1))


def test_the_own_backbone_needs_an_encoder(tmp_path):
    with pytest.raises(jaxts.InputError, match="goes with the encoder argument"):
        fit(tmp_path, None, backbone="own")


def test_constants_that_no_run_stores_must_match_and_any_float_type_trains_as_float32():
    def module(constant):
        linear = nnx.Linear(3, 2, param_dtype=jax.numpy.bfloat16, rngs=nnx.Rngs(0))
        linear.constant = nnx.Variable(np.float32(constant))
        return OwnEncoder(linear, (3,))

    assert module(1).layout == module(1).layout != module(2).layout
    assert module(1).init().params["kernel"].dtype == np.float32

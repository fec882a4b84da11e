import dataclasses
import json
import subprocess
import sys
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxts
from jaxts.config.defaults import FEATURE_ROWS
from jaxts.config.resolving import resolve
from jaxts.methods import RCA
from tests.samples import (
    TINY_TABLE,
    assert_trees_equal,
    blobs,
    compilations,
    killed_at,
    metrics,
    saved_weights,
)

SOURCE, TARGET = blobs(120, 0), blobs(90, 1, 50)


@dataclasses.dataclass(frozen=True)
class Gap(jaxts.Method):
    gap: float = 1
    ramp: float = 0.3
    power: "int" = 2
    vat_radius: float = 7.0  # which the default for feature rows must not replace

    def loss(self, forward):
        source, target = forward.source.features, forward.target.features
        return {"gap": (jnp.abs(source.mean(axis=0) - target.mean(axis=0)) ** self.power).sum()}


def method(loss=Gap.loss, name="Mine", fields=(), **attributes):
    namespace = {"loss": loss, **attributes} if loss else {}
    return dataclasses.make_dataclass(
        name, fields, bases=(jaxts.Method,), namespace=namespace, frozen=True
    )


def fit(out, method, **settings):
    return jaxts.fit(
        SOURCE, TARGET, method=method, out=out, progress=False, **TINY_TABLE | settings
    )


def test_it_trains_and_its_folder_serves_without_the_class(tmp_path):
    result = fit(tmp_path / "run", Gap, gap=0.5)
    assert result.oracle_accuracy > 0.9
    assert result.settings.items() >= {"gap": 0.5, "power": 2, "vat_radius": 7}.items()
    last = metrics(result.folder)[-1]
    assert last["loss_total"] == pytest.approx(last["loss_classification"] + 0.5 * last["loss_gap"])
    with compilations() as compiled:
        other = fit(tmp_path / "instance", Gap(gap=3.0))
    assert (compiled, other.settings["gap"]) == ([], 3)

    np.save(tmp_path / "rows.npy", TARGET[0])
    commands = ["predict run rows.npy --out out.csv", "export run", "select run"]
    script = f"from jaxts.cli.main import main\nassert not any(main(c.split()) for c in {commands})"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    labels = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)[:, 1]
    assert np.mean(labels == TARGET[1]) == result.oracle_accuracy
    program = jax.export.deserialize(
        bytearray((tmp_path / "run/export/model.jaxexport").read_bytes())
    )
    logits = result.model.predict(TARGET[0]).logits
    np.testing.assert_allclose(program.call(TARGET[0].astype("f")), logits, atol=1e-3)


def test_the_public_parts_rebuild_a_method_of_jaxts_exactly(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Reversal(jaxts.Method):
        adversary: ClassVar[str] = "domain"
        ramp: float = 0.3

        def loss(self, forward):
            for_head, for_encoder, domains = forward.domain_logits()
            terms = (jaxts.losses.cross_entropy(x, domains) for x in (for_head, for_encoder))
            return {"domain": next(terms), "alignment": -next(terms)}

    own, known = (fit(tmp_path / str(n), m).folder for n, m in enumerate((Reversal, "dann")))
    assert_trees_equal(saved_weights(own, 60), saved_weights(known, 60))


def test_it_resumes_but_not_once_its_code_has_changed(tmp_path):
    def scaled(factor):
        return method(lambda _, forward: {"size": factor * jnp.abs(forward.target.logits).mean()})

    with killed_at(20):
        fit(tmp_path, scaled(0.1))
    with pytest.raises(jaxts.InputError, match="the code of its method differs"):
        fit(tmp_path, scaled(0.2))
    assert fit(tmp_path, scaled(0.1)).last_step == 60


def test_an_edit_that_leaves_the_class_alone_is_trained(tmp_path):
    factors = []
    kind = method(lambda *_: {"constant": jnp.float32(factors[-1])})
    for factor in (1.0, 7.0):
        factors.append(factor)
        assert metrics(fit(tmp_path / str(factor), kind).folder)[0]["loss_constant"] == factor


def test_slots_and_plain_attributes_weigh_terms_too():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Slim(jaxts.Method):
        gap: float = 10.0
        ramp = 0.5
        loss = Gap.loss

    assert jax.jit(lambda slim: slim.term_weight("gap", 0.25))(Slim()) == 5
    assert Slim().ramps_end() == 0.5


def test_an_instance_leaves_our_own_defaults_to_the_data():
    assert resolve(RCA(entropy=2.0), None, {}, FEATURE_ROWS).method == RCA(
        entropy=2, vat_radius=0.3, teacher=1
    )


def test_it_joins_a_search(tmp_path):
    space = [{"method": Gap, "gap": [0.1, 2]}, Gap(gap=np.float32(0.5))]
    with killed_at(20, trial=2):
        jaxts.adapt(SOURCE, TARGET, space=space, out=tmp_path, **TINY_TABLE)
    with pytest.raises(jaxts.InputError, match="your own method Gap; give its space again"):
        jaxts.adapt(SOURCE, TARGET, out=tmp_path)
    result = jaxts.adapt(SOURCE, TARGET, space=space, out=tmp_path)
    assert {row["settings"].get("gap") for row in result.ranking} == {None, 0.1, 2, 0.5}
    assert (result.model.method, jaxts.load(tmp_path).method) == ("Gap", "Gap")
    assert jaxts.select(tmp_path) == result
    trials = json.loads((tmp_path / "config.json").read_text())["trials"]
    assert [trial["settings"].get("vat_radius") for trial in trials] == [None, 7, 7, 7]
    with pytest.raises(jaxts.InputError, match="two of its methods have the same name"):
        jaxts.adapt(SOURCE, TARGET, space=[method(), method()], out=tmp_path / "twice")


def test_one_that_does_not_see_the_target_takes_nothing_from_it(tmp_path):
    model = fit(tmp_path, method(lambda *_: {}, sees_target=False)).model
    assert_trees_equal(*(model.predict(TARGET[0], domain=d).logits for d in ("source", "target")))


class Undecorated(RCA):
    entropy: float = 9.0


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Undecorated, "needs the decorator"),
        (method(None), "must define loss"),
        (dict, "there is no method"),
        (method(name="rca"), "needs a name .* not 'rca'"),
        (method(fields=[("dropout", float, 0.1)]), "has a field dropout, but jaxts uses"),
        (method(fields=[("sizes", tuple, (1, 2))]), "sizes must be annotated as a float"),
        (method(fields=[("power", int)]), "Mine needs a value for power"),
        (method(fields=[("ramp", float, 2.0)]), "add up to at most 1"),
        (method(adversary="critic"), "must have an adversary of"),
        (method(lambda _, f: f.domain_logits()), 'needs adversary = "domain"'),
        (method(sees_target=False), "cannot read forward.target"),
        (method(lambda _, f: {"rows": f.source.logits}), r"'rows' has shape \(16, 3\)"),
        (method(lambda _, f: f.source.logits.sum()), "the loss of Mine cannot be traced"),
    ],
)
def test_a_faulty_one_is_explained_before_a_folder_is_made(kind, message, tmp_path):
    with pytest.raises(jaxts.InputError, match=message):
        fit(tmp_path / "run", kind)
    assert not (tmp_path / "run").exists()

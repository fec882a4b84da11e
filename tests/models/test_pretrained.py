"""Reading made-up weights in timm's layout, and fetching them from a hub on loopback."""

import functools
import http.server
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from jaxts.errors import InputError
from jaxts.models.backbones import BACKBONES, PICTURES, held_in, pretrained

REVISION = BACKBONES["resnet50"].revision


def locate(name, folder):
    return BACKBONES[name].files(folder)[0]


@functools.cache
def timm_resnet18():
    rng = np.random.default_rng(0)
    tensors = {"fc.weight": np.zeros((1000, 512), "f"), "fc.bias": np.zeros(1000, "f")}

    def add(conv, norm, inputs, outputs, size):
        kernel = rng.random((outputs, inputs, size, size), "f") - 0.5
        tensors[f"{conv}.weight"] = kernel * 4 / (size * inputs**0.5)
        for field, low in {
            "weight": 0.5,
            "bias": -0.5,
            "running_mean": -0.5,
            "running_var": 0.5,
        }.items():
            tensors[f"{norm}.{field}"] = low + rng.random(outputs, "f")
        tensors[f"{norm}.num_batches_tracked"] = np.array(7)

    add("conv1", "bn1", 3, 64, 7)
    for stage, (inputs, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, unit in [(0, 1), (0, 2), (1, 1), (1, 2)]:
            name, fed = f"layer{stage}.{block}", inputs if (block, unit) == (0, 1) else width
            add(f"{name}.conv{unit}", f"{name}.bn{unit}", fed, width, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", inputs, width, 1)
    return tensors


def saved(folder, changes=()):
    tensors = timm_resnet18() | dict(changes)
    path = folder / "model.safetensors"
    save_file({key: value for key, value in tensors.items() if value is not None}, path)
    return path


def assert_refused(name, path, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        pretrained(name, path)
    assert str(refusal.value).startswith(str(path))
    assert "\n" not in str(refusal.value)


def test_weights_have_the_form_of_fresh_ones(tmp_path):
    halves = {"bn1.bias": np.full(64, 2, np.float16), "bn1.weight": np.full(64, 3, jnp.bfloat16)}
    weights = pretrained("resnet18", saved(tmp_path, halves)).variables
    part = BACKBONES["resnet18"].part(bfloat16=False)
    fresh = jax.eval_shape(part.init, jax.random.key(0))
    assert jax.tree.map(lambda a: (a.shape, a.dtype), weights) == jax.tree.map(
        lambda a: (a.shape, a.dtype), fresh
    )
    assert {type(leaf) for leaf in jax.tree.leaves(weights)} == {np.ndarray}
    assert [weights[0]["stem"]["norm"][field][0] for field in ("bias", "scale")] == [2, 3]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"layer1.2.conv1.weight": np.ones((64, 64, 3, 3), "f")}, "not resnet18.*layer1.2"),
        ({"layer4.1.bn2.running_var": None}, "lacks layer4.1.bn2.running_var"),
        ({"conv1.weight": np.ones((64, 1, 7, 7), "f")}, r"is \(64, 1, 7, 7\), not \(64, 3, 7, 7\)"),
        ({"bn1.bias": np.full(64, np.nan, "f")}, "bn1.bias.*not finite"),
        ({"bn1.bias": np.full(64, 1e300)}, "bn1.bias.*not finite"),
        ({"bn1.bias": np.ones(64, np.int8)}, "bn1.bias holds int8"),
        ({"bn1.running_var": np.full(64, -1, "f")}, "negative variance"),
    ],
)
def test_unfit_weights_are_refused(tmp_path, changes, cause):
    assert_refused("resnet18", saved(tmp_path, changes), cause)


def test_the_other_network_is_refused(tmp_path):
    assert_refused("resnet50", saved(tmp_path), "not resnet50")


def test_weights_tell_which_network_they_are_of(tmp_path):
    assert held_in(saved(tmp_path), PICTURES) == "resnet18"
    assert held_in(saved(tmp_path, {"bn1.bias": None}), PICTURES) is None


@pytest.mark.parametrize("length", [0, 100, 1_000_000])
def test_a_cut_file_is_refused(tmp_path, length):
    path = saved(tmp_path)
    path.write_bytes(path.read_bytes()[:length])
    assert_refused("resnet18", path, "not a readable safetensors file")


def test_a_folder_or_the_file_itself_is_found(tmp_path):
    with pytest.raises(InputError, match=r"model\.safetensors: no such file"):
        locate("resnet18", tmp_path)
    path = tmp_path / "model.safetensors"
    path.touch()
    assert locate("resnet18", tmp_path) == locate("resnet18", path) == path


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers))
        self.send_response(200)
        for header in {"Content-Length": "7", "ETag": '"1"', "X-Repo-Commit": REVISION}.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"weights")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_hub_is_asked_once_and_told_little(hub):
    assert locate("resnet50", None).read_bytes() == b"weights"
    for path, headers in hub.requests:
        assert path == f"/timm/resnet50.a1_in1k/resolve/{REVISION}/model.safetensors"
        assert "Authorization" not in headers
        assert "torch" not in headers["User-Agent"]
    assert not constants.HF_HUB_DISABLE_TELEMETRY
    hub.requests.clear()
    assert locate("resnet50", None).read_bytes() == b"weights"
    assert hub.requests == []


def test_an_unreachable_hub_gets_one_line(hub, monkeypatch, caplog):
    hub.shutdown()
    hub.server_close()
    monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's retries
    files = "model.safetensors and tokenizer.json from https://huggingface.co/sentence-transformers"
    with pytest.raises(InputError, match=f"^cannot download .*{files}.*weights FOLDER$"):
        locate("minilm", None)
    assert [r for r in caplog.records if r.name.startswith("huggingface_hub")] == []

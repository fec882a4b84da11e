"""An RCA step in PyTorch, with all ramps over: in four encoder passes, and as released."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.baselines.torch_networks import Network, Weights, detached, initial_running

_PROBE_STEP = 1e-6


class TorchRCA:
    """`settings` are those of a jaxts run. Images are channels-last [N, C, H, W] tensors."""

    def __init__(
        self,
        settings: Mapping[str, Any],
        network: Network,
        weights: Weights,
        capturable: bool = False,
    ) -> None:
        if settings["vat_style"] == "exact" and (settings["dropout"] or settings["noise"]):
            raise ValueError("this baseline does not share dropout masks between VAT's passes")
        self.settings, self.network, self.weights = dict(settings), network, weights
        self.source_running, self.target_running = (
            initial_running(weights),
            initial_running(weights),
        )
        options = {
            "params": [weight.requires_grad_() for weight in weights.values()],
            "lr": settings["learning_rate"],
            "weight_decay": settings["weight_decay"],
            "fused": True,
        }
        self.optimizer = (  # SGD counts no steps, so a CUDA graph can always capture it
            torch.optim.Adam(**options, betas=(settings["momentum"], 0.999), capturable=capturable)
            if settings["optimizer"] == "adam"
            else torch.optim.SGD(**options, momentum=settings["momentum"])
        )

    def total(self, terms: dict[str, Tensor]) -> Tensor:
        return torch.stack([self.settings[name] * term for name, term in terms.items()]).sum()

    def four_pass_terms(self, source: Tensor, labels: Tensor, target: Tensor) -> dict[str, Tensor]:
        """jaxts's algorithm: a clean pass for each domain, and two more for each VAT term."""
        network, weights, classes = self.network, self.weights, self.network.classes
        encoded, logits = [], []
        for images, running in ((source, self.source_running), (target, self.target_running)):
            encoded.append(network.encode(weights, images, running))
            logits.append(
                network.head("class_head", weights, network.head_noise(encoded[-1]), running)
            )
        pseudo = logits[1].argmax(1)

        both = network.head_noise(torch.cat(encoded))
        head_input = both if self.settings["joint_trains_encoder"] else both.detach()
        joint = network.head("adversary", weights, head_input, self.source_running).chunk(2)
        frozen = network.head("adversary", detached(weights), both).chunk(2)
        terms = {
            "classification": F.cross_entropy(logits[0], labels),
            "entropy": _entropy(logits[1]),
            "source_joint": F.cross_entropy(joint[0], labels),
            "target_joint": F.cross_entropy(joint[1], classes + pseudo),
            "source_alignment": F.cross_entropy(frozen[0], classes + labels),
            "target_alignment": F.cross_entropy(frozen[1], pseudo),
        }
        domains = (("source", source, labels), ("target", target, pseudo))
        for side, (domain, images, classes_of) in enumerate(domains):
            if self.settings[f"{domain}_consistency"]:
                left, right = (F.cross_entropy(h, classes_of) for h in joint[side].chunk(2, 1))
                terms[f"{domain}_consistency"] = left + right
            if self.settings[f"{domain}_vat"]:
                terms[f"{domain}_vat"] = self._vat(images, logits[side].detach())
        return terms

    def released_backward(self, source: Tensor, labels: Tensor, target: Tensor) -> None:
        """The authors' schedule: 13 encoder passes (16 with source VAT) and five backward calls."""
        network, classes = self.network, self.network.classes

        def heads(images: Tensor, frozen: tuple[str, ...] = ()) -> tuple[Tensor, Tensor]:
            weights = {
                n: w.detach() if n.startswith(frozen) else w for n, w in self.weights.items()
            }
            encoded = network.encode(weights, images, self.source_running)
            class_logits, joint_logits = (
                network.head(name, weights, network.head_noise(encoded), self.source_running)
                for name in ("class_head", "adversary")
            )
            return class_logits, joint_logits

        def joint_backward(
            term: str, frozen: tuple[str, ...], columns: slice, offsets: tuple[int, int]
        ) -> None:
            _, source_joint = heads(source, frozen)
            target_logits, target_joint = heads(target, frozen)
            pseudo = target_logits.argmax(1)
            terms = {
                f"source_{term}": F.cross_entropy(source_joint[:, columns], labels + offsets[0]),
                f"target_{term}": F.cross_entropy(target_joint[:, columns], pseudo + offsets[1]),
            }
            self.total(terms).backward()

        joint_backward("alignment", ("class_head", "adversary"), slice(None), (classes, 0))
        terms = {
            "classification": F.cross_entropy(heads(source)[0], labels),
            "entropy": _entropy(heads(target)[0]),
        }
        for name, images in (("source_vat", source), ("target_vat", target)):
            if self.settings[name]:
                with torch.no_grad():
                    clean = heads(images)[0]
                terms[name] = self._vat(images, clean)
        self.total(terms).backward()
        joint_backward("consistency", ("class_head",), slice(classes), (0, 0))
        joint_backward("consistency", ("class_head",), slice(classes, None), (0, 0))
        joint_backward("joint", ("class_head",), slice(None), (0, classes))

    def _vat(self, images: Tensor, clean: Tensor) -> Tensor:
        unit = _unit_examples if self.settings["vat_style"] == "exact" else _unit_pixels
        fixed = detached(self.weights)
        direction = unit(torch.randn_like(images))
        for _ in range(self.settings["vat_iterations"]):
            gradient = torch.func.grad(
                lambda x: _divergence(clean, self.network.classify(fixed, x))
            )
            direction = unit(gradient(images + _PROBE_STEP * direction))
        perturbed = images + self.settings["vat_radius"] * direction
        return _divergence(clean, self.network.classify(self.weights, perturbed))


def _entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def _divergence(clean: Tensor, logits: Tensor) -> Tensor:
    log_p, log_q = clean.log_softmax(1), logits.log_softmax(1)
    return F.kl_div(log_q, log_p, reduction="batchmean", log_target=True)


def _unit_examples(vectors: Tensor) -> Tensor:
    return vectors / (1e-20 + torch.linalg.vector_norm(vectors, dim=(1, 2, 3), keepdim=True))


def _unit_pixels(vectors: Tensor) -> Tensor:
    scaled = vectors / (1e-12 + vectors.abs().max())
    return scaled * torch.rsqrt(1e-6 + scaled.square().sum(1, keepdim=True))

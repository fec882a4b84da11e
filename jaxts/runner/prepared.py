"""The data as trials train on it. Each part is worked out once, when it is first asked for."""

import dataclasses
import functools
import itertools
from typing import NamedTuple

import numpy as np

from jaxts.candidates.teacher import ACROSS_TOPICS, Blend
from jaxts.config.balance import Balance
from jaxts.config.manifest import Manifest
from jaxts.data.arrays import Rows, chunks, hold_out, sample_rows, size_in_bytes, subset
from jaxts.data.inputs import Inputs
from jaxts.data.transforms.scaling import Scaling
from jaxts.errors import InputError
from jaxts.models.backbones import Pretrained
from jaxts.runner.keeping import BYTES_IN_MEMORY, Keeper
from jaxts.runner.oracle import Oracle
from jaxts.runner.preprocessing import Preprocessing
from jaxts.runner.teaching import Teaching
from jaxts.training.loop import TrainingData


class Labelled(NamedTuple):
    rows: Rows
    labels: np.ndarray


class Prepared:
    """Without `stored` preprocessing, it is learnt. Without `use_cache`, no file is written.

    Attributes:
        pretrained: the variables that a backbone which trains starts from.
    """

    def __init__(
        self,
        manifest: Manifest,
        inputs: Inputs,
        backbone: Pretrained | None = None,
        stored: Preprocessing | None = None,
        *,
        progress: bool = False,
        use_cache: bool = True,
    ) -> None:
        self.manifest, self.inputs = manifest, inputs
        self.progress, self.use_cache = progress, use_cache
        self._rows = Keeper(manifest, "write" if use_cache else "none", progress).rows
        frozen = manifest.trials[0].architecture.frozen
        self.pretrained = backbone.variables if backbone and not frozen else None
        self.preprocessing = stored or self._learn(backbone if frozen else None)
        # Methods that do not see the target get it in other units, so there may be two of each.
        self.data, self.oracle = functools.cache(self._data), functools.cache(self._oracle)

    def check(self) -> None:
        """Read everything now, so that a bad file is found before a folder is made."""
        for sees_target in {trial.sees_target for trial in self.manifest.trials}:
            self.data(sees_target)
            self.oracle(sees_target)

    @functools.cached_property
    def held_out(self) -> np.ndarray:
        """A mask of the source's rows."""
        labels = self.inputs.source.class_indices(self.manifest.schema.classes)
        return hold_out(labels) & self.manifest.is_search

    @functools.cached_property
    def source(self) -> tuple[Labelled, Labelled | None]:
        """The rows to train on, and those that a search holds out."""
        rows = self._rows(self.preprocessing, self.inputs.source, "source")
        labels = self.inputs.source.class_indices(self.manifest.schema.classes)
        if not self.manifest.is_search:
            return Labelled(_at_hand(rows), labels), None
        held = self.held_out
        trained, held_out = (
            Labelled(_at_hand(subset(rows, np.flatnonzero(part))), labels[part])
            for part in (~held, held)
        )
        return trained, held_out

    @functools.cached_property
    def held_from_scout(self) -> np.ndarray:
        """A mask of the rows to train on, which marks those that a scout is tested on."""
        return hold_out(self.source[0].labels)

    @functools.cached_property
    def balance(self) -> Balance:
        classes = self.manifest.schema.classes
        return Balance.of(self.manifest.settings, classes, self.source[0].labels)

    @functools.cached_property
    def teaching(self) -> Teaching:
        """For a network that takes feature rows."""
        target = self.data(True).target if self.manifest.adapts else None
        by_topic = self.manifest.schema.texts and self.balance.classes == 2
        blend = ACROSS_TOPICS if by_topic else Blend()
        return Teaching(self.balance, *self.source[0], target, blend).settled()

    def _data(self, sees_target: bool) -> TrainingData:
        preprocessing = self.preprocessing.seeing_target(sees_target)
        target = _at_hand(self._rows(preprocessing, self.inputs.target, "target"))
        scored = subset(target, sample_rows(len(target), self.manifest.settings["score_rows"]))
        return TrainingData(*self.source[0], target, _at_hand(scored))

    def _oracle(self, sees_target: bool) -> Oracle | None:
        if (labelled := self.inputs.oracle) is None:
            return None
        rows = self._rows(self.preprocessing.seeing_target(sees_target), labelled, "target")
        classes, most = self.manifest.schema.classes, self.manifest.settings["score_rows"]
        return Oracle(labelled, classes, _at_hand(rows), most)

    def _learn(self, backbone: Pretrained | None) -> Preprocessing:
        unscaled = Preprocessing(self.manifest.schema, self.manifest.network(0), backbone)
        if not self.manifest.takes_rows:
            return unscaled
        source, target = self.inputs[:2]
        of_source = Scaling.of(self._rows(unscaled, source, "source"), None, self._embeddings)
        if not of_source.gain.any():
            raise InputError(f"{source.name}: all rows are the same")
        rows = self._rows(unscaled.seeing_target(self.manifest.adapts), target, "target")
        of_target = Scaling.of(rows, of_source, self._embeddings)
        if not any(of_target.apply(chunk).any() for chunk in chunks(rows)):
            raise InputError(f"{target.name}: all rows are the same")
        if not self.manifest.has_source_balance:
            # Its own scaling would take a difference in balance for one in units.
            labels = source.class_indices(self.manifest.schema.classes)
            if not of_source.is_far(self._rows(unscaled, source, "source"), labels, rows):
                of_target = of_source
        return dataclasses.replace(unscaled, scalings={"source": of_source, "target": of_target})

    @property
    def _embeddings(self) -> list[slice]:
        """Where each text's features lie in a row."""
        schema, network = self.manifest.schema, self.manifest.network(0)
        edges = np.linspace(schema.width, network.channels, len(schema.texts) + 1, dtype=int)
        return [slice(*pair) for pair in itertools.pairwise(edges)]


def _at_hand(rows: Rows) -> Rows:
    """Lazy rows would be worked out again for each trial and evaluation."""
    return rows[:] if size_in_bytes(rows) <= BYTES_IN_MEMORY else rows

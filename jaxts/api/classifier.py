"""The scikit-learn estimator."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, _safe_indexing, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxts.api.job import train_in_memory
from jaxts.api.predictor import check_domain
from jaxts.config.request import Request, Search
from jaxts.config.resolving import MethodLike, fields_of, method_class
from jaxts.config.space import Space
from jaxts.data.dataset import Dataset
from jaxts.data.forms import is_frame, is_texts
from jaxts.data.inputs import read_inputs
from jaxts.data.layouts import checked
from jaxts.data.options import ReadOptions
from jaxts.errors import InputError
from jaxts.methods import RCA, SourceOnly
from jaxts.models.network import Domain

_USUAL = (
    "steps",
    "batch_size",
    "learning_rate",
    "dropout",
    "vat_radius",
    "entropy",
    "ramp",
    "seed",
)
_ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "allow_nd": True}
_ONCE = 10**9  # as `eval_every`: with no target to score on, the last step is chosen


class Classifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn classifier that adapts to an unlabelled target. It writes no file.

    It trains as `jaxts.fit` or `jaxts.adapt` does, and chooses its checkpoint without labels.
    A parameter of None takes the default that suits the data.

    Args:
        method: a name from `jaxts train --help`, your own `jaxts.Method`, or "auto" for a search.
        steps, batch_size, learning_rate, dropout, vat_radius, entropy, ramp, seed: the flags of
            the same names.
        settings: any others, such as `{"weight_decay": 1e-4}`.
        trials, space: for "auto", as in `jaxts.adapt`.
        domain: where the rows given to `predict` come from. "source" suits cross-validation,
            whose test rows are the source's.
        verbose: whether to show progress on standard error.

    Attributes:
        classes_: [K] labels, in the order of `predict_proba`.
        model_: the model, as `jaxts.load` gives one.
        summary_: what `summary.json` would hold, such as a search's `verdict`.

    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> labels = np.where(rows[:, 0] > 0, "right", "left")
    >>> classifier = Classifier(steps=50).fit(rows, labels, target=rows + 5)
    >>> classifier.predict([[3.0, 5.0], [7.0, 5.0]]).tolist()
    ['left', 'right']
    """

    # With metadata routing on, these reach it through a Pipeline without being asked for.
    __metadata_request__fit: ClassVar = {"target": True, "sample_domain": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True}
    __metadata_request__predict_proba: ClassVar = {"sample_domain": True}
    __metadata_request__transform: ClassVar = {"sample_domain": True}
    __metadata_request__score: ClassVar = {"sample_domain": True}

    _medians: np.ndarray | None = None  # of a DataFrame of numbers, to fill other rows' blanks

    def __init__(
        self,
        method: MethodLike = "rca",
        *,
        steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        dropout: float | None = None,
        vat_radius: float | None = None,
        entropy: float | None = None,
        ramp: float | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        trials: int | None = None,
        space: Space | None = None,
        domain: Domain = "target",
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.vat_radius = vat_radius
        self.entropy = entropy
        self.ramp = ramp
        self.seed = seed
        self.settings = settings
        self.trials = trials
        self.space = space
        self.domain = domain
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, target: Any = None, sample_domain: Any = None, **unsupported: Any
    ) -> Self:
        """Train on the labelled rows, and adapt to the unlabelled ones if there are any.

        Args:
            X: [N, D] feature rows, dense, sparse or a DataFrame; [N, H, W, C] images; or texts,
                as a Series or among a DataFrame's columns.
            y: [N] labels.
            target: [M, ...] unlabelled rows like those of `X`.
            sample_domain: in place of `target`, [N] numbers as in skada. The rows of `X` with a
                negative one are the target, and their `y` is never read.
            **unsupported: these are refused. The signature does not name `sample_weight`, since
                scikit-learn would take that as a promise to use it.
        """
        _refuse(unsupported)
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None")
        self._reads_cells = _needs_encoding(X := _documents(X))
        of_numbers = is_frame(X) and not self._reads_cells
        X = validate_data(
            self, X, skip_check_array=self._reads_cells, ensure_min_samples=2, **_ARRAYS
        )
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        given, target = target, None
        if sample_domain is not None and (unlabelled := _is_target(sample_domain, X)).any():
            if given is not None:
                raise InputError("give the target as target or through sample_domain, not both")
            if unlabelled.all():
                raise InputError("sample_domain marks no row as the source, with 0 or more")
            X, y, target = X[~unlabelled], y[~unlabelled], X[unlabelled]
        self._medians = np.median(X, axis=0) if of_numbers and isinstance(X, np.ndarray) else None
        if given is not None:
            try:
                target = self._like_training(given)
            except ValueError as error:
                raise InputError(f"target: {error}".replace(" X ", " it ")) from None
        check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y holds only one class, and a classifier needs 2 or more")
        if target is None and {-1, 0} <= set(classes.tolist()):
            warnings.warn(
                "-1 is taken as a class; if it masks a target, give sample_domain", stacklevel=2
            )

        request = self._request(has_target=target is not None)
        # As they are: a file's labels are tidied, but these must stay apart and in this order.
        labels = np.array(classes.tolist())[indices]
        source = (X, indices) if self._reads_cells else Dataset("X", checked("X", X), indices)
        columns = [*map(str, getattr(X, "columns", [0]))] if self._reads_cells else []
        options = ReadOptions(keep_column=tuple(columns))  # none is taken for a label or an id
        inputs = read_inputs(source, X if target is None else target, options=options)
        inputs = inputs._replace(
            source=dataclasses.replace(inputs.source, labels=labels), oracle=None
        )
        _, self.summary_, self.model_ = train_in_memory(request, inputs, progress=self.verbose)
        self.classes_ = classes
        self._n_features_out = len(self.model_.network.class_weights(self.model_.variables.params))
        return self

    def predict(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        """[N] labels. `sample_domain` says for each row what `domain` says for all."""
        probabilities = self.predict_proba(X, sample_domain)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        """The [N, K] softmax of the logits, which is not calibrated."""
        return self._by_domain(
            X, sample_domain, lambda x, d: self.model_.predict(x, domain=d).probabilities
        )

    def transform(self, X: Any, sample_domain: Any = None) -> np.ndarray:
        """The [N, D] float32 features that enter the last linear layer."""
        return self._by_domain(X, sample_domain, lambda x, d: self.model_.features(x, domain=d))

    def fit_transform(
        self, X: Any, y: Any, target: Any = None, sample_domain: Any = None, **unsupported: Any
    ) -> np.ndarray:
        """`fit`, and the features of `X`, whose rows are the source's unless they are marked."""
        self.fit(X, y, target, sample_domain, **unsupported)
        marked = sample_domain is not None
        return self.transform(X, sample_domain if marked else np.zeros(len(column_or_1d(y))))

    def score(self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None) -> float:
        """The accuracy on labelled rows."""
        return accuracy_score(y, self.predict(X, sample_domain), sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _request(self, *, has_target: bool) -> Request:
        usual = {name: value for name in _USUAL if (value := getattr(self, name)) is not None}
        if twice := usual.keys() & (self.settings or {}).keys():
            raise InputError(f"{min(twice)} is given both as a parameter and in settings")
        check_domain(self.domain)
        search = Search(self.trials, self.space) if self.method == "auto" else None
        if not search and (self.trials, self.space) != (None, None):
            raise InputError("trials and space are for method='auto'")
        request = Request(
            RCA if search else self.method, {**usual, **(self.settings or {})}, search=search
        )
        if has_target:
            return request
        method = SourceOnly if method_class(request.method).sees_target else request.method
        own = {k: v for k, v in request.settings.items() if k in fields_of(method_class(method))}
        return Request(method, own | {"eval_every": _ONCE})

    def _like_training(self, X: Any) -> Any:
        if self._reads_cells:  # its columns are matched as a file's are
            return _documents(X)
        if self._medians is not None:  # as in a table whose source had no blanks
            X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan", **_ARRAYS)
            return np.where(np.isnan(X), self._medians, X) if isinstance(X, np.ndarray) else X
        # Images are resized, so their second axis need not match.
        is_table = len(getattr(X, "shape", ())) < 3
        return validate_data(self, X, reset=False, ensure_2d=is_table, **_ARRAYS)

    def _by_domain(self, X: Any, sample_domain: Any, compute: Any) -> np.ndarray:
        check_is_fitted(self)
        X = self._like_training(X)
        if sample_domain is None:
            return compute(X, self.domain)
        unlabelled = _is_target(sample_domain, X)
        parts = {"source": np.flatnonzero(~unlabelled), "target": np.flatnonzero(unlabelled)}
        results = [
            compute(_safe_indexing(X, rows), domain) for domain, rows in parts.items() if len(rows)
        ]
        return np.concatenate(results)[np.argsort(np.concatenate(list(parts.values())))]


def _documents(X: Any) -> Any:
    """To scikit-learn a list of strings is texts, where to `jaxts.fit` it is files."""
    return np.array(X, object) if isinstance(X, list | tuple) and X and isinstance(X[0], str) else X


def _needs_encoding(X: Any) -> bool:
    """Whether it holds strings, or is a DataFrame with blanks."""
    if not is_frame(X):
        return is_texts(X)
    return any(is_texts(column) or column.hasnans for _, column in X.items())


def _refuse(unsupported: dict[str, Any]) -> None:
    if unsupported.pop("sample_weight", None) is not None:
        raise InputError(
            "Classifier takes no sample_weight, since all rows count alike; repeat the rows that "
            "should count more, or for rare classes give settings={'metric': 'balanced'}"
        )
    if unsupported:
        raise TypeError(f"fit() got an unexpected keyword argument {min(unsupported)!r}")


def _is_target(sample_domain: Any, X: Any) -> np.ndarray:
    domains = column_or_1d(check_array(sample_domain, ensure_2d=False, input_name="sample_domain"))
    check_consistent_length(X, domains)
    return domains < 0

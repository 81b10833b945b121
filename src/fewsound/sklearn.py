"""The encoders and heads as scikit-learn estimators, for pipelines and cross-validation."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from fewsound.audio import find_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, require_extra
from fewsound.encoders import DEFAULT_ENCODER, AllKinds, Encoder, load_encoder, open_encoder
from fewsound.heads import Supports, load_head, open_pair
from fewsound.heads.fitting import guess_scale, scale_for
from fewsound.scoring.kinds import choose_kind

require_extra("report", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


def _is_audio(X: Any) -> bool:
    """Paths and `Audio` come one to a row; vectors are a table of numbers."""
    rows = np.asarray(X, dtype=object) if not hasattr(X, "toarray") else np.zeros(0)
    return (
        rows.size > 0
        and rows.shape[1:] in ((), (1,))
        and not isinstance(rows.flat[0], int | float | complex | np.number | dict)
    )


def _embedded(encoder: Encoder, X: Iterable[Any], channel: int | None) -> Floats:
    items = np.asarray(X, dtype=object).ravel().tolist()
    if len(sources := find_sources(items)) != len(items):
        raise FewsoundError("each row must be one file or one Audio, not a folder")
    return encoder.embed(sources, channel=channel)


def _settled(encoder: Encoder, X: Iterable[Any], labels: Any, channel: int | None) -> tuple[Encoder, Floats]:
    vectors = _embedded(encoder, X, channel)
    if not isinstance(encoder, AllKinds):
        return encoder, vectors
    kind = choose_kind(encoder, vectors, np.unique(labels, return_inverse=True)[1]).kind
    settled = encoder.only(kind)
    return settled, encoder.part(vectors, kind) if encoder.gives_vectors_of(kind) else _embedded(settled, X, channel)


class AudioEmbedder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Files or `Audio` to vectors. With `kind="auto"`, `fit` chooses the kind from its labels, as `kind_`."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, kind: str = "auto", channel: int | None = None) -> None:
        self.encoder, self.kind, self.channel = encoder, kind, channel

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.kind == "auto" and y is not None:
            self.fit_transform(X, y)
        else:
            self.kind_ = load_encoder(self.encoder, self.kind).kind
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        encoder = load_encoder(self.encoder, self.kind) if y is None else open_encoder(self.encoder, self.kind)
        encoder, vectors = _settled(encoder, X, y, self.channel)
        self.kind_ = encoder.kind
        return vectors

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return _embedded(load_encoder(self.encoder, self.kind_), X, self.channel)


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A head over vectors or, given files or `Audio`, over `encoder`'s vectors of them. It never answers unknown."""

    def __init__(
        self, head: str = "prototype", encoder: str | None = None, kind: str = "auto", channel: int | None = None
    ) -> None:
        self.head, self.encoder, self.kind, self.channel = head, encoder, kind, channel

    def fit(self, X: Any, y: Any) -> Self:
        if _is_audio(X):
            encoder, _ = open_pair(self.encoder, self.kind, self.head)
            encoder, vectors = _settled(encoder, X, y, self.channel)
            vectors, y = validate_data(self, vectors, y)
            self.encoder_, self.scale_ = (encoder.name, encoder.kind), scale_for(encoder, vectors, y)
        else:
            vectors, y = validate_data(self, X, y, dtype=np.float32)
            check_classification_targets(y)
            self.scale_ = guess_scale(vectors, y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self.vectors_, self.labels_ = vectors[np.argsort(numbers, kind="stable")], np.sort(numbers)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        vectors = _embedded(load_encoder(*self.encoder_), X, self.channel) if hasattr(self, "encoder_") else X
        task = Supports.of(self.vectors_, self.labels_, self.scale_).task(
            validate_data(self, vectors, dtype=np.float32, reset=False)
        )
        probabilities = load_head(self.head).judge(task).probabilities[0].astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

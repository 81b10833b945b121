"""The frozen encoder under an adapter or a learned head."""

from collections.abc import Collection, Sequence

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.corpus import Clip
from fewsound.corpus.splits import shuffled
from fewsound.encoders import DEFAULT_ENCODER, AllKinds, Encoder, open_encoder
from fewsound.encoders.corpus import embed_corpus
from fewsound.encoders.projected import OneKind
from fewsound.encoders.projection import Projection
from fewsound.scoring.kinds import choose_kind
from fewsound.training.features import Features
from fewsound.training.settings import Settings

_CLASSES_FOR_KIND, _CLIPS_FOR_KIND = 10, 6
CROSS_FOLDS = 4


def frozen_encoder(settings: Settings, training: Sequence[Clip]) -> Encoder:
    encoder = open_encoder(settings.encoder or DEFAULT_ENCODER, settings.kind or "auto")
    if not isinstance(encoder, AllKinds):
        return encoder
    sample: list[Clip] = []
    for label in shuffled((clip.label for clip in training), 0)[:_CLASSES_FOR_KIND]:
        own = [clip for clip in training if clip.label == label]
        sample += own[:: max(1, len(own) // _CLIPS_FOR_KIND)][:_CLIPS_FOR_KIND]
    embedded = embed_corpus(sample, encoder, settings.segment, settings.channel)
    labels = np.unique([clip.label for clip in embedded.clips], return_inverse=True)[1]
    return encoder.only(choose_kind(encoder, embedded.vectors, labels).kind)


def needs_cross_fitting(encoder: Encoder, settings: Settings, clips: Sequence[Clip]) -> bool:
    """A projection makes the classes it was fitted on look too easy, and a head would learn to trust that."""
    labels = {clip.label for clip in clips}
    seen = len(labels & encoder.fitted_classes)
    return settings.network == "none" and seen >= max(7 * CROSS_FOLDS, len(labels) / 2)


def cross_fitted(projection: Projection, features: Floats, labels: Ints, folds: Ints) -> Floats:
    """Each fold's vectors, through the projection as refitted without that fold's classes.

    Only vectors of one fold may be compared: each fold's projection has shrunk what the other folds' classes share.
    """
    vectors = np.empty(features.shape, np.float32)
    for fold in np.unique(folds):
        refitted = projection.refitted(features[folds != fold], labels[folds != fold])
        vectors[folds == fold] = refitted(features[folds == fold])
    return vectors


def deal_folds(labels: Ints) -> Ints:
    names, numbers = np.unique(labels, return_inverse=True)
    return np.random.default_rng(0).permutation(len(names))[numbers] % CROSS_FOLDS


def cross_fit(encoder: OneKind, raw: Features, validation: Collection[str]) -> Features:
    """The validation classes are a fold of their own."""
    labels = np.unique([clip.label for clip in raw.clips], return_inverse=True)[1]
    training = np.array([clip.label not in validation for clip in raw.clips])
    folds, copies = np.full(len(labels), CROSS_FOLDS), raw.rows.shape[1]
    folds[training] = deal_folds(labels[training])
    vectors = cross_fitted(
        encoder.projection, raw.inputs[raw.rows.ravel()], labels.repeat(copies), folds.repeat(copies)
    )
    return Features(raw.clips, np.arange(len(vectors)).reshape(raw.rows.shape), vectors, folds)

"""A corpus to what one fold of training consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fewsound.audio.sources import require_sources
from fewsound.common.errors import FewsoundError
from fewsound.corpus import OTHER, Clip, read_corpus
from fewsound.encoders import Encoder
from fewsound.encoders.projected import OneKind
from fewsound.encoders.windows import Windows
from fewsound.training.data import Batches, Pool, hide_labels, sized_for, split_classes, without_small_classes
from fewsound.training.features import SPEED_MARK, Extractor, Features, compute_features
from fewsound.training.frozen import cross_fit, frozen_encoder, needs_cross_fitting
from fewsound.training.settings import Settings


@dataclass(frozen=True)
class Material:
    settings: Settings
    batches: Batches
    validation: Features


class Supply:
    """Computes the features of every clip outside the test split, once for all folds."""

    def __init__(self, clips: Sequence[Clip], settings: Settings, folder: Path) -> None:
        self._clips, self._settings = clips, settings
        training, _ = split_classes(clips, settings)
        used = [clip for clip in clips if clip.split != "test" and clip.label != OTHER]
        self.base: Encoder | None = frozen_encoder(settings, training) if settings.frozen else None
        self.windows = Windows("waveform" if settings.network == "soundnet" else "log-mel", settings.segment or 0)
        extractor = self._extractor()
        compute = partial(
            compute_features, folder=folder, segment=settings.segment, channel=settings.channel, copies=settings.augment
        )
        crossing = self.base if type(self.base) is OneKind else None  # a mapped one has more than a projection
        self._crossing = crossing = crossing if crossing and needs_cross_fitting(crossing, settings, used) else None
        self.features = compute(
            used, Extractor.of_encoder(crossing.unprojected()) if crossing else extractor, speeds=settings.speeds
        )
        self._unlabelled = [compute(self._unlabelled_clips(), extractor)] if settings.unlabeled else []

    def _extractor(self) -> Extractor:
        if self._settings.network == "builtin":
            return Extractor.of_magnitudes(self.windows.seconds)
        return Extractor.of_encoder(self.base) if self.base else Extractor.of_windows(self.windows)

    def _unlabelled_clips(self) -> list[Clip]:
        assert self._settings.unlabeled
        if self._settings.semi == "weak":
            return read_corpus(self._settings.unlabeled)
        return [Clip(source, OTHER) for source in require_sources(self._settings.unlabeled)]

    def fold(self, number: int) -> Material:
        settings = self._settings
        training, validation = ({clip.label for clip in part} for part in split_classes(self._clips, settings, number))
        features = cross_fit(self._crossing, self.features, validation) if self._crossing else self.features
        labels = [clip.label for clip in features.clips]
        taught = [
            n for n, label in enumerate(labels) if label in training or label.rpartition(SPEED_MARK)[0] in training
        ]
        labelled, hidden = hide_labels(features.subset(taught), settings.labeled_fraction, settings.seed)
        settings = sized_for(settings, labelled)
        labelled = without_small_classes(labelled, (settings.shot or 1) + 1)
        if not self._settings.way:
            settings = replace(settings, way=min(5, len({clip.label for clip in labelled.clips})))
        if settings.semi == "weak" and self._unlabelled and not {c.label for c in self._unlabelled[0].clips} & training:
            raise FewsoundError(f"{settings.unlabeled}: --semi weak needs folders named after the training classes")
        pool = None if settings.semi == "off" else Pool([hidden, *self._unlabelled], settings.semi == "weak")
        held_out = features.subset([n for n, label in enumerate(labels) if label in validation])
        return Material(settings, Batches(labelled, pool, settings), without_small_classes(held_out, 2))

"""Encoders made by `fewsound train`, run without PyTorch."""

import numpy as np

from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats, unit
from fewsound.common.runtime import current_device
from fewsound.common.trained import ENCODER, Trained
from fewsound.encoders.base import CosineScale, Encoder, Hearing
from fewsound.encoders.pooling import Average, Summary
from fewsound.encoders.windows import LOUDNESS_EMPHASIS, Windows


class _TrainedEncoder(Encoder):
    def __init__(self, trained: Trained) -> None:
        self.name, self.trained = trained.name, trained
        record = trained.record["encoder"]
        self.dimensions, self.fingerprint = int(record["dimensions"]), str(record["fingerprint"])
        self.scale, self.fitted_classes = CosineScale(**record["scale"]), frozenset(trained.record["classes"])
        self._network = trained.network(ENCODER, current_device())
        self._normalised = bool(record["normalised"])

    def _scaled(self, vector: Floats) -> Floats:
        return (unit(vector) if self._normalised else vector).astype(np.float32)


class NetworkEncoder(_TrainedEncoder):
    """The mean of a network's vectors over windows as long as those it was trained on."""

    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        self.windows = Windows(**trained.record["encoder"]["windows"])
        self.sample_rate = self.windows.sample_rate

    def hear(self, sound: Sound) -> Hearing:
        inputs, amplitudes = self.windows(sound.samples)
        weights = amplitudes**LOUDNESS_EMPHASIS
        mean = weights @ self._network(inputs=inputs)[0] / weights.sum()
        return Hearing({"mean": Average(mean, np.log(weights.sum()))}, None)

    def finish(self, summary: Summary) -> Floats:
        return self._scaled(summary["mean"].values)


class AdaptedEncoder(_TrainedEncoder):
    """A frozen encoder's vectors through an adapter."""

    def __init__(self, trained: Trained, base: Encoder) -> None:
        super().__init__(trained)
        self.base, self.sample_rate = base, base.sample_rate
        self.frame_dimensions = base.frame_dimensions

    def hear(self, sound: Sound) -> Hearing:
        return self.base.hear(sound)

    def variants(self, sound: Sound) -> list[Sound]:
        return self.base.variants(sound)

    def finish(self, summary: Summary) -> Floats:
        return self._scaled(self._network(inputs=self.base.finish(summary)[None])[0][0])

"""Encoders made by `fewsound train`, run without PyTorch."""

import numpy as np

from fewsound.common.arrays import Floats, Ints, unit
from fewsound.common.runtime import current_device
from fewsound.common.trained import ENCODER, Trained
from fewsound.encoders.base import CosineScale, Encoder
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

    def summarise(self, samples: Floats) -> Summary:
        inputs, amplitudes = self.windows(samples)
        weights = amplitudes**LOUDNESS_EMPHASIS
        return {"mean": Average(weights @ self._network(inputs=inputs)[0] / weights.sum(), np.log(weights.sum()))}

    def finish(self, summary: Summary) -> Floats:
        return self._scaled(summary["mean"].values)


class AdaptedEncoder(_TrainedEncoder):
    """A frozen encoder's vectors through an adapter."""

    def __init__(self, trained: Trained, base: Encoder) -> None:
        super().__init__(trained)
        self.base, self.sample_rate = base, base.sample_rate

    def summarise(self, samples: Floats) -> Summary:
        return self.base.summarise(samples)

    def frames(self, samples: Floats) -> Floats:
        return self.base.frames(samples)

    def pool_frames(self, frames: Floats, weights: Floats, starts: Ints, ends: Ints) -> Floats:
        """The adapter knows only whole-clip vectors, which frames do not give."""
        return self.base.pool_frames(frames, weights, starts, ends)

    def finish(self, summary: Summary) -> Floats:
        return self._scaled(self._network(inputs=self.base.finish(summary)[None])[0][0])

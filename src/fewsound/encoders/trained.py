"""Encoders made by `fewsound train`, run without PyTorch."""

import numpy as np

from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats, namespace, unit
from fewsound.common.runtime import current_device
from fewsound.common.trained import ENCODER, Trained
from fewsound.encoders.base import CosineScale, Encoder, Hearing
from fewsound.encoders.pooling import Average, Summary
from fewsound.encoders.windows import LOUDNESS_EMPHASIS, Windows


class _TrainedEncoder(Encoder):
    """`trained_fingerprint` is the one that it had when its training ended."""

    def __init__(self, trained: Trained, base: Encoder | None = None) -> None:
        self.name, self.trained = trained.name, trained
        record = trained.record["encoder"]
        self.dimensions, self.trained_fingerprint = int(record["dimensions"]), str(record["fingerprint"])
        self.scale, self.fitted_classes = CosineScale(**record["scale"]), frozenset(trained.record["classes"])
        self.normalised, self.fingerprint = bool(record["normalised"]), self.trained_fingerprint
        if base and base.fingerprint != trained.record["base"]["fingerprint"]:
            self.fingerprint += f"/{base.fingerprint}"
        if current_device() != "cpu":
            self.fingerprint += f"/{current_device()}"

    def scaled(self, vector: Floats) -> Floats:
        xp = namespace(vector)
        return xp.astype(unit(vector) if self.normalised else vector, xp.float32)


class NetworkEncoder(_TrainedEncoder):
    """The mean of a network's vectors over windows as long as those it was trained on."""

    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        self._network = trained.network(ENCODER, current_device())
        self.windows = Windows(**trained.record["encoder"]["windows"])
        self.sample_rate = self.windows.sample_rate

    def hear(self, sound: Sound) -> Hearing:
        inputs, amplitudes = self.windows(sound.samples)
        weights = amplitudes**LOUDNESS_EMPHASIS
        mean = weights @ self._network(inputs=inputs)[0] / weights.sum()
        return Hearing({"mean": Average(mean, np.log(weights.sum()))}, None)

    def finish(self, summary: Summary) -> Floats:
        return self.scaled(summary["mean"].values)


class BasedEncoder(_TrainedEncoder):
    """Hears with `base`. Fine-tuned `builtin` is no more than that, with the trained graph inside the base."""

    def __init__(self, trained: Trained, base: Encoder) -> None:
        super().__init__(trained, base)
        self.base, self.sample_rate = base, base.sample_rate
        self.frame_dimensions = base.frame_dimensions

    def hear(self, sound: Sound) -> Hearing:
        return self.base.hear(sound)

    def variants(self, sound: Sound) -> list[Sound]:
        return self.base.variants(sound)

    def finish(self, summary: Summary) -> Floats:
        return self.base.finish(summary)


class AdaptedEncoder(BasedEncoder):
    """A frozen encoder's vectors through an adapter."""

    def __init__(self, trained: Trained, base: Encoder) -> None:
        super().__init__(trained, base)
        self._network = trained.network(ENCODER, current_device())

    def finish(self, summary: Summary) -> Floats:
        return self.scaled(self._network(inputs=self.base.finish(summary)[None])[0][0])

"""What the encoders that users bring have in common."""

from abc import abstractmethod

import numpy as np

from fewsound.audio import Audio, load_audio
from fewsound.audio.synthetic import take
from fewsound.common.arrays import Floats, unit
from fewsound.common.errors import FewsoundError
from fewsound.encoders.base import CosineScale, Encoder
from fewsound.encoders.pooling import Average, Summary
from fewsound.encoders.windows import LOUDNESS_EMPHASIS, covering

_PEAK = 0.5
_FEWEST_SAMPLES = 6000  # what the convolutions of speaker models need


class ForeignEncoder(Encoder):
    """The mean of a model's vectors over windows. Each goes through alone, so no batch can change a vector."""

    scale_is_known = False
    window_seconds: float = 10.0

    @abstractmethod
    def vector(self, samples: Floats) -> Floats:
        """Of one window, which may be short."""

    def summarise(self, samples: Floats) -> Summary:
        samples = samples * np.float32(_PEAK / max(np.abs(samples).max(), 1e-9))
        samples = np.pad(samples, (0, max(0, _FEWEST_SAMPLES - len(samples))))
        windows = covering(samples, round(self.window_seconds * self.sample_rate))
        weights = np.array([window.std() + 1e-9 for window in windows]) ** LOUDNESS_EMPHASIS
        mean = weights @ np.stack([self.vector(window) for window in windows]) / weights.sum()
        return {"mean": Average(mean, float(np.log(weights.sum())))}

    def finish(self, summary: Summary) -> Floats:
        return unit(summary["mean"].values).astype(np.float32)

    def probe(self) -> None:
        """Find the vectors' size, and refuse a model whose answer depends on chance or on what came before."""
        rng = np.random.default_rng(0)
        first, other = (
            load_audio(Audio(take(s, rng).samples[:16_000]), self.sample_rate).samples for s in ("bird", "knock")
        )
        try:
            before, between, after = (self.finish(self.summarise(samples)) for samples in (first, other, first))
        except Exception as error:  # it is someone else's model, in someone else's runtime
            raise FewsoundError(f"{self.name}: cannot turn audio into a vector ({str(error)[:200]})") from error
        if not (np.isfinite(before).all() and before @ after > 0.9999 and len(before) > 1):
            raise FewsoundError(f"{self.name}: gives the same audio different vectors, or none that can be compared")
        self.dimensions, apart = len(before), min(float(before @ between), 0.999)
        self.scale = CosineScale.guessed(apart, None)

"""What the encoders that users bring have in common."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np

from fewsound.audio import Audio, load_audio
from fewsound.audio.sound import Sound
from fewsound.audio.synthetic import take
from fewsound.common.arrays import Floats, unit
from fewsound.common.errors import FewsoundError
from fewsound.encoders.base import CosineScale, Encoder, Hearing
from fewsound.encoders.pooling import Average, Summary
from fewsound.encoders.windows import LOUDNESS_EMPHASIS, covering

PEAK = 0.5
WINDOW_SECONDS = 10  # for a model that takes any length
FEWEST_SAMPLES = 6000  # what the convolutions of speaker models need
_TINY = 1e-9


def at_peak(samples: Floats, peak: float) -> Floats:
    return samples * np.float32(peak / max(np.abs(samples).max(), _TINY))


def padded(samples: Floats, length: int) -> Floats:
    return np.pad(samples, (0, max(0, length - len(samples))))


class ForeignEncoder(Encoder):
    """A model's vectors over windows, averaged by loudness. Each goes through alone, so no batch can change a vector.

    Attributes:
        window_length: The most samples that the model hears at once.
        peak: The level that a sound is brought to, so that its gain does not matter.
        fewest_samples: Silence is added to a sound shorter than this.
    """

    scale_is_known = False
    window_length: int
    peak = PEAK
    fewest_samples = FEWEST_SAMPLES

    @abstractmethod
    def vector(self, samples: Floats) -> Floats:
        """Of one window, which may be short."""

    def hear(self, sound: Sound) -> Hearing:
        samples = padded(sound.samples, self.fewest_samples)
        windows = covering(at_peak(samples, self.peak), self.window_length)
        vectors = np.stack([self.vector(window) for window in windows])
        # At the recorded level, so that the quiet pieces of a long clip count for less than the loud ones.
        amplitudes = np.array([window.std() for window in covering(samples, self.window_length)])
        weights = (amplitudes + _TINY) ** LOUDNESS_EMPHASIS
        return Hearing({"mean": Average(weights @ vectors / weights.sum(), float(np.log(weights.sum())))}, None)

    def finish(self, summary: Summary) -> Floats:
        return unit(summary["mean"].values).astype(np.float32)

    def earlier(self) -> "ForeignEncoder | None":
        """This model as fewsound's first version fed it, where that may differ."""
        return None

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


def as_stored(encoder: Encoder, fingerprint: str) -> Encoder:
    """The form of the encoder that stored work was made with, for work that cannot be rebuilt from its audio."""
    if encoder.fingerprint != fingerprint and isinstance(encoder, ForeignEncoder):
        with suppress(FewsoundError):  # a model that could not be fed that way has no such work
            earlier = encoder.earlier()
            if earlier and earlier.fingerprint == fingerprint:
                return earlier
    return encoder

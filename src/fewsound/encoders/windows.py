"""What a trained network is fed. Training and prediction both come through here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewsound.audio.mel import MelFrontEnd
from fewsound.common.arrays import Floats

VGGISH_FRONT_END = MelFrontEnd(
    bands=64, fft_size=512, scale="htk", low_hz=125, high_hz=7500, power=False, centred=False
)
LOUDNESS_EMPHASIS = 0.65  # weighs windows by amplitude as the shipped encoders weigh frames
LEVEL, LOG_OFFSET = 0.1, 0.01
_SOUNDNET_RATE, SOUNDNET_SCALE = 22_050, 256.0


def covering(samples: Floats, length: int) -> list[Floats]:
    """The fewest evenly spaced windows that cover the samples; fewer samples than that are one short window."""
    starts = np.linspace(0, max(0, len(samples) - length), -(-len(samples) // length)).astype(int)
    return [samples[start : start + length] for start in starts]


@dataclass(frozen=True)
class Windows:
    """Windows of one length, each at one loudness, as VGGish's log-mel or as SoundNet's waveform."""

    form: Literal["log-mel", "waveform"]
    seconds: float

    @property
    def sample_rate(self) -> int:
        return VGGISH_FRONT_END.sample_rate if self.form == "log-mel" else _SOUNDNET_RATE

    def __call__(self, samples: Floats) -> tuple[Floats, Floats]:
        """The inputs of evenly spaced windows that cover the samples, and each window's amplitude.

        A shorter sound is padded: with silence for log-mel, and by repeating it for a waveform, as SoundNet's
        authors do.
        """
        length = round(self.seconds * self.sample_rate)
        if len(samples) < length and self.form == "waveform":
            samples = np.resize(samples, length)
        parts = covering(samples, length)
        amplitudes = np.array([part.std() for part in parts]) + np.float32(1e-9)
        scaled = [np.pad(p * (LEVEL / a), (0, length - len(p))) for p, a in zip(parts, amplitudes, strict=True)]
        if self.form == "waveform":
            return np.stack(scaled) * np.float32(SOUNDNET_SCALE), amplitudes
        return np.stack([np.log(VGGISH_FRONT_END(part) + LOG_OFFSET) for part in scaled]), amplitudes

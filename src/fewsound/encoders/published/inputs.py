"""The three kinds of input that a network may take, told apart by their shapes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.audio.mel import MelFrontEnd
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.encoders.foreign import FEWEST_SAMPLES
from fewsound.encoders.published.network import Shape
from fewsound.encoders.windows import VGGISH_FRONT_END

PATCH_SAMPLES = 15_600
_PATCH_FRAMES, _PATCH_BANDS, _PATCH_HOP = 96, 64, 48
_FILTERBANKS = 80
_PRE_EMPHASIS, _LOWEST_HZ, _PCM_SCALE = 0.97, 20.0, 32_768
# An axis this short holds a spectrum's bands, not samples; beside an axis of frames, so may a longer one.
_MOST_BANDS, _MOST_BINS = 256, 1025


@dataclass(frozen=True)
class Input:
    """`length` is in samples for a waveform and in frames for filterbanks, and None where any will do."""

    form: Literal["waveform", "patches", "filterbanks"]
    length: int | None
    shape: tuple[int, ...]  # of one window, with -1 for its time axis

    @classmethod
    def of(cls, shape: Shape) -> "Input":
        fixed = [size for size in shape if size is not None and size != 1]
        if fixed == [_PATCH_FRAMES, _PATCH_BANDS]:
            return cls("patches", None, tuple(size or 1 for size in shape))
        if len(shape) > 1 and shape[-1] == _FILTERBANKS and shape[-2] != 1 and set(shape[:-2]) <= {1, None}:
            return cls("filterbanks", shape[-2], (*[1] * (len(shape) - 2), -1, _FILTERBANKS))
        wide_axes = [axis for axis, size in enumerate(shape) if size != 1]
        if wide_axes and fixed in ([], [shape[wide_axes[-1]]]):
            time_axis = wide_axes[-1]
            has_frames = len([axis for axis in wide_axes if axis > 0]) > 1
            if not fixed or fixed[0] > (_MOST_BINS if has_frames else _MOST_BANDS):
                return cls("waveform", shape[time_axis], tuple(-1 if a == time_axis else 1 for a in range(len(shape))))
        raise FewsoundError(
            f"its input is {' × '.join(str(size or 'any') for size in shape) or 'one number'}; "
            "fewsound feeds waveforms, 96 × 64 log-mel patches, or frames of 80 filterbanks"
        )

    def samples_at(self, sample_rate: int) -> int | None:
        """How many samples fill it, if it has a fixed length."""
        if self.form == "filterbanks" and self.length:
            window, hop = _kaldi_framing(sample_rate)
            return window + (self.length - 1) * hop
        return self.length

    @property
    def fewest_samples(self) -> int:
        return PATCH_SAMPLES if self.form == "patches" else FEWEST_SAMPLES


def log_mel_patches(samples: Floats, log_offset: float) -> list[Floats]:
    """YAMNet's, overlapping by half."""
    mel = np.log(VGGISH_FRONT_END(samples) + log_offset)
    return [mel[start : start + _PATCH_FRAMES] for start in range(0, len(mel) - _PATCH_FRAMES + 1, _PATCH_HOP)]


def _kaldi_framing(sample_rate: int) -> tuple[int, int]:
    return sample_rate // 40, sample_rate // 100


class KaldiFilterbanks:
    """WeSpeaker's features: Kaldi's 80 log filterbanks with a Hamming window, each less its mean over time."""

    def __init__(self, sample_rate: int) -> None:
        size, self._hop = _kaldi_framing(sample_rate)
        self._window = np.hamming(size) * _PCM_SCALE
        self._fft_size = 1 << (size - 1).bit_length()
        self._filters = MelFrontEnd(
            _FILTERBANKS, self._fft_size, "htk", _LOWEST_HZ, sample_rate / 2, sample_rate=sample_rate
        ).filters

    def __call__(self, samples: Floats) -> Floats:
        frames = sliding_window_view(samples, len(self._window))[:: self._hop]
        frames = frames - frames.mean(axis=1, keepdims=True)
        previous = np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
        spectrum = np.fft.rfft((frames - _PRE_EMPHASIS * previous) * self._window, self._fft_size)
        energies = np.square(np.abs(spectrum)) @ self._filters
        logs = np.log(np.maximum(energies, np.finfo(np.float32).eps))
        return (logs - logs.mean(axis=0)).astype(np.float32)

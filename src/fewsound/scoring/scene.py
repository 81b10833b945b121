"""A stretch of a recording as heard at one speed, and how far each band stands above its noise."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from fewsound.audio.sound import Sound, front_end
from fewsound.audio.sounding import SILENCE_POWER
from fewsound.common.arrays import Floats
from fewsound.encoders import Encoder
from fewsound.encoders.base import FRAME_STRIDE

_FLOOR_QUANTILE, _FLOOR_SAMPLES, _FLOORS_A_WINDOW = 0.35, 128, 4
_DEPTH = 1e-7  # of the loudest band, at which the floor of digital silence is put
_LONGEST_HEARD, _HEARD_AROUND = 500, 48  # frames


@dataclass(frozen=True)
class Scene:
    """`origin` is the number, in the whole recording, of the first frame."""

    sound: Sound
    power: Floats  # (frames, bands)
    origin: int = 0
    floor: Floats | None = None  # in place of the scene's own, where it is all one sound
    _ratios: dict[tuple[int, int], Floats] = field(default_factory=dict)
    _frames: dict[tuple[int, int], Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.power)

    def ratios(self, window: int, stride: int) -> Floats:
        """Power over the noise floor, averaged over every `stride` frames. The origin is a multiple of the stride."""
        if (window, stride) not in self._ratios:
            if stride == 1:
                ratios = self._over_floor(window)
            else:
                finest = self.ratios(window, 1)
                finest = np.pad(finest, ((0, -len(finest) % stride), (0, 0)), mode="edge")
                ratios = np.full(stride, 1 / stride, np.float32) @ finest.reshape(-1, stride, finest.shape[1])
            self._ratios[window, stride] = ratios
        return self._ratios[window, stride]

    def _over_floor(self, window: int) -> Floats:
        """The floor is the higher of those before and after, so a noise that starts and stays is never a sound.

        At the scene's end, as in a live stream, both lie in the past.
        """
        if self.floor is not None:
            return self.power / self._audible(self.floor, self.power)
        floors: dict[int, Floats] = {}

        def floor_from(start: int) -> Floats:
            start = max(0, min(start, len(self) - window))
            if start not in floors:
                part = self.power[start : start + window]
                sample = part[:: 1 + len(part) // (_FLOOR_SAMPLES + 1)]
                floors[start] = self._audible(np.sort(sample, axis=0)[int(_FLOOR_QUANTILE * len(sample))], part)
            return floors[start]

        ratios, step = np.empty_like(self.power), window // _FLOORS_A_WINDOW
        for start in range(-(self.origin % step), len(self), step):
            block = slice(max(0, start), start + step)
            np.divide(
                self.power[block], np.maximum(floor_from(start + step - window), floor_from(start)), ratios[block]
            )
        return ratios

    def _audible(self, floor: Floats, power: Floats) -> Floats:
        silence = SILENCE_POWER * front_end(self.sound.sample_rate).hop / 100
        return np.maximum(floor, np.float32(max(_DEPTH * float(power.max()), silence)))

    def frames(self, encoder: Encoder, start: int, end: int) -> Floats:
        """The encoder's, for a span that starts on one of them. A long span is heard in parts, each with context."""
        if (start, end) not in self._frames:
            rows, parts = -(-(end - start) // FRAME_STRIDE), []
            edges = np.linspace(0, rows, 1 + -(-(end - start) // _LONGEST_HEARD)).astype(int) * FRAME_STRIDE + start
            for first, last in pairwise(edges):
                before = min(_HEARD_AROUND, first) // FRAME_STRIDE
                heard = encoder.hear(self.sound.cut(first - before * FRAME_STRIDE, last + _HEARD_AROUND)).frames
                assert heard is not None
                parts.append(heard[before : before + (last - first) // FRAME_STRIDE])
            self._frames[start, end] = np.concatenate(parts)
        return self._frames[start, end]

"""A piece of sound's spectrograms, each made once, when some part of an encoder asks for it."""

from fewsound.audio.mel import MelFrontEnd
from fewsound.common.arrays import Floats
from fewsound.encoders.pooling import Levels

WHISPER_FRONT_END = MelFrontEnd(bands=80, fft_size=400, scale="slaney")
BUILTIN_FRONT_END = MelFrontEnd(bands=64, fft_size=512, scale="htk", low_hz=30, high_hz=7600)
WHISPER_DEPTH, BUILTIN_DEPTH = 8.0, 7.0
# How strongly pooling favours loud frames.
EMPHASIS = {"sounds": 0.75, "voices": 0.4, "words": 0.75}


class Spectra:
    def __init__(self, samples: Floats) -> None:
        self._samples = samples
        self._made: dict[MelFrontEnd, Levels] = {}

    def _levels(self, front_end: MelFrontEnd, depth: float) -> Levels:
        if front_end not in self._made:
            self._made[front_end] = Levels.of(front_end(self._samples), depth)
        return self._made[front_end]

    @property
    def whisper(self) -> Levels:
        return self._levels(WHISPER_FRONT_END, WHISPER_DEPTH)

    @property
    def builtin(self) -> Levels:
        return self._levels(BUILTIN_FRONT_END, BUILTIN_DEPTH)

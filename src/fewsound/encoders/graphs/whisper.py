"""Statistics of Whisper's layers."""

from collections.abc import Callable, Mapping

from fewsound.common.graphs import END, Value
from fewsound.encoders.graphs.parts import DEPTHS, Levels, Part, Values, drawn, mean_and_spread, moments, spread
from fewsound.encoders.graphs.whisper_layers import WhisperLayers
from fewsound.encoders.whisper_weights import whisper_weights

_PEAK = 1.0  # every clip is brought to this log10 mel power, typical of speech
_SILENCE_AROUND_WORDS = 30  # frames; the later blocks hear a word better when it does not fill their input
_DRAWN_FRAMES = 72  # for `sounds`, the most of a window that pass through the last block
TAPS = {
    "whisper-tiny": {"sounds": (0, 1), "voices": (0, 1), "words": (2, 3, 4)},
    "whisper-base": {"sounds": (0, 2, 3), "voices": (0, 1, 2), "words": (3, 4)},
    "whisper-small": {"sounds": (1, 3, 5), "voices": (0, 1, 3), "words": (5, 7)},
}


class Whisper(Part):
    front_end = "whisper_mel"

    def __init__(self, name: str, kind: str, quantised: bool) -> None:
        self.kinds, self._taps = [kind], TAPS[name][kind]
        self._layers = WhisperLayers(whisper_weights(name), quantised)

    def states(self, levels: Levels, blocks: int, padding: int = 0, last_rows: Value | None = None) -> list[Value]:
        relative = (
            levels.relative("Pad", [padding, padding], -DEPTHS[self.front_end], [0]) if padding else levels.relative
        )
        states = self._layers((relative + _PEAK + 4.0) * 0.25, blocks, last_rows)
        return [state.slice(padding // 2, -padding // 2) for state in states] if padding else states

    def _tapped(self, levels: Levels, padding: int = 0, last_rows: Value | None = None) -> list[Value]:
        states = self.states(levels, self._taps[-1], padding, last_rows)
        return [states[tap] for tap in self._taps]

    def frames(self, levels: Levels, kind: str) -> Value:
        """For `sounds` the student's frames stand in for the last block, at a quarter of its cost."""
        taps = self._taps[:-1] if kind == "sounds" else self._taps
        states = self.states(levels, taps[-1])
        return levels.relative.graph.concat([states[tap] for tap in taps], axis=1)

    def summary(self, levels: Levels) -> Mapping[str, Values]:
        (kind,), own = self.kinds, Values()
        weights = levels.weights(kind, stride=2)
        if kind == "sounds":
            rows, shares = drawn(weights, _DRAWN_FRAMES)
            *states, last = self._tapped(levels, last_rows=rows)
            pooled = [*(moments(state, weights) for state in states), moments(last, shares)]
            own["change"] = _change(states[0], weights)
        else:
            states = self._tapped(levels, _SILENCE_AROUND_WORDS * (kind == "words"))
            pooled = [moments(state, weights) for state in states]
        return {kind: own | {name: weights.graph.concat([tap[name] for tap in pooled], axis=1) for name in pooled[0]}}

    def statistics(self, summary: Callable[[str], Value], kind: str) -> Values:
        change = {"change": spread(summary("change"), kind)} if kind == "sounds" else {}
        return mean_and_spread(summary("mean"), summary("square"), kind) | change


def _change(state: Value, weights: Value) -> Value:
    """The mean square of how far the state moves in 40 ms."""
    step = state.slice(2) - state.slice(0, -2)
    return weights.slice(2, END, axis=1) @ (step * step)

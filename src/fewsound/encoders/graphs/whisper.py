"""Statistics of Whisper's layers."""

from collections.abc import Callable, Mapping, Sequence

from fewsound.common.graphs import END, Value
from fewsound.encoders.graphs.parts import DEPTHS, Levels, Part, Values, mean_and_spread, moments, spread
from fewsound.encoders.graphs.whisper_layers import WhisperLayers
from fewsound.encoders.whisper_weights import whisper_weights

_PEAK = 1.0  # every clip is brought to this log10 mel power, typical of speech
_SILENCE_AROUND_WORDS = 30  # frames; the later blocks hear a word better when it does not fill their input
TAPS = {
    "whisper-tiny": {"sounds": (0, 1, 2), "voices": (0, 1), "words": (2, 3, 4)},
    "whisper-base": {"sounds": (0, 2, 3), "voices": (0, 1, 2), "words": (3, 4)},
    "whisper-small": {"sounds": (1, 3, 5), "voices": (0, 1, 3), "words": (5, 7)},
}


class Whisper(Part):
    """One pass, shared by kinds that pad alike: `words` alone, or `sounds` and `voices`."""

    front_end = "whisper_mel"

    def __init__(self, name: str, kinds: Sequence[str], quantised: bool) -> None:
        self.kinds, self._name, self._quantised = kinds, name, quantised

    def states(self, levels: Levels, blocks: int, padding: int = 0) -> list[Value]:
        relative = (
            levels.relative("Pad", [padding, padding], -DEPTHS[self.front_end], [0]) if padding else levels.relative
        )
        states = WhisperLayers(whisper_weights(self._name), self._quantised)((relative + _PEAK + 4.0) * 0.25, blocks)
        return [state.slice(padding // 2, -padding // 2) for state in states] if padding else states

    def _tapped(self, levels: Levels, padding: int) -> dict[str, list[Value]]:
        taps = {kind: TAPS[self._name][kind] for kind in self.kinds}
        states = self.states(levels, max(map(max, taps.values())), padding)
        return {kind: [states[tap] for tap in own] for kind, own in taps.items()}

    def frames(self, levels: Levels, kind: str) -> Value:
        return levels.relative.graph.concat(self._tapped(levels, 0)[kind], axis=1)

    def summary(self, levels: Levels) -> Mapping[str, Values]:
        summary = {}
        for kind, states in self._tapped(levels, _SILENCE_AROUND_WORDS * ("words" in self.kinds)).items():
            weights = levels.weights(kind, stride=2)
            pooled = [
                moments(state, weights) | ({"change": _change(state, weights)} if kind == "sounds" else {})
                for state in states
            ]
            summary[kind] = {name: weights.graph.concat([own[name] for own in pooled], axis=1) for name in pooled[0]}
        return summary

    def statistics(self, summary: Callable[[str], Value], kind: str) -> Values:
        change = {"change": spread(summary("change"), kind)} if kind == "sounds" else {}
        return mean_and_spread(summary("mean"), summary("square"), kind) | change


def _change(state: Value, weights: Value) -> Value:
    """The mean square of how far the state moves in 40 ms."""
    step = state.slice(2) - state.slice(0, -2)
    return weights.slice(2, END, axis=1) @ (step * step)

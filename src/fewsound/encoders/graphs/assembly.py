"""The parts, put together for each encoder and kind."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from fewsound.common.graphs import Graph, Value
from fewsound.encoders.backbone import FRONT_ENDS, SPECTRUM
from fewsound.encoders.graphs.modulation import Modulation
from fewsound.encoders.graphs.parts import DEPTHS, Levels, Part, Values, mean_and_spread, span_moments
from fewsound.encoders.graphs.student import Student
from fewsound.encoders.graphs.whisper import Whisper


def parts_of(name: str, kinds: Sequence[str], quantised: bool = True) -> list[Part]:
    def among(*served: str) -> list[str]:
        return [kind for kind in kinds if kind in served]

    if name == "builtin":
        parts: list[Part] = [Student(among("sounds", "words"))]
    else:
        parts = [*(Whisper(name, kind, quantised) for kind in kinds), Student(among("sounds"))]
    return [part for part in (*parts, Modulation(among("sounds", "voices"))) if part.kinds]


def levels_of(power: Value) -> Callable[[str], Levels]:
    """Each front end's levels by its name, from a power spectrogram."""
    return cache(lambda name: Levels.of(power @ FRONT_ENDS[name].filters, DEPTHS[name]))


def input_power(graph: Graph) -> Value:
    magnitudes = graph.input("magnitudes", "frames", len(SPECTRUM.filters))
    return magnitudes * magnitudes


def summary_of(parts: Sequence[Part], power: Value) -> Values:
    """Under each kind's name, the window's log weight; under `kind/part/name`, what is averaged by that weight."""
    levels, outputs = levels_of(power), Values()
    for part in parts:
        for kind, own in part.summary(levels(part.front_end)).items():
            outputs |= {} if kind in outputs else {kind: levels(part.front_end).log_weight(kind)}
            outputs |= {f"{kind}/{type(part).__name__}/{name}": value for name, value in own.items()}
    return outputs


def statistics_of(parts: Sequence[Part], summary: Callable[[str], Value]) -> Values:
    outputs = Values()
    for part in parts:
        for kind in part.kinds:
            prefix = f"{kind}/{type(part).__name__}"
            groups = part.statistics(lambda name, prefix=prefix: summary(f"{prefix}/{name}"), kind)  # type: ignore[misc]
            outputs |= {f"{prefix}:{name}": value.reshape(-1) for name, value in groups.items()}
    return outputs


def build(name: str, kinds: Sequence[str], stage: str, quantised: bool) -> bytes:
    """`summary` and `statistics` are the two halves of a clip's path; `frames` and `pooling`, of detection's."""
    graph, parts = Graph(), parts_of(name, kinds, quantised)
    if stage == "summary":
        return graph.serialise(summary_of(parts, input_power(graph)))
    if stage == "statistics":
        return graph.serialise(statistics_of(parts, cache(graph.input)))
    if stage == "frames":
        levels, learned = levels_of(input_power(graph)), [part for part in parts if not isinstance(part, Modulation)]
        frames = [part.frames(levels(part.front_end), kinds[0]) for part in learned or parts]
        return graph.serialise({"out": graph.concat(frames, axis=1)})
    pooled = span_moments(graph.input("frames"), graph.input("weights"), graph.input("spans", dtype=np.int64))
    return graph.serialise({"out": graph.concat(list(mean_and_spread(*pooled, kinds[0]).values()), axis=1)})

"""A model as one ONNX file, from waveform to answer, that holds no audio and needs only ONNX Runtime.

The scorer's own code is traced with ndonnx's arrays. All that depends only on the examples enters as constants.
"""

import json
from collections.abc import Iterator

import ndonnx as ndx
import onnx
from spox._future import ValuePropBackend, value_prop_backend

from fewsound import __version__
from fewsound.audio.sound import Sound
from fewsound.audio.traced import Traced, decimated, sound_of, trimmed
from fewsound.common.arrays import Floats, length
from fewsound.common.errors import FewsoundError
from fewsound.encoders import Encoder
from fewsound.encoders.base import Hearing
from fewsound.encoders.onnx_graph import call, encoder_graph
from fewsound.encoders.pooling import Average, Summary
from fewsound.scoring import Acceptance, Scorer
from fewsound.scoring.describer import SHORTEST_SECONDS
from fewsound.scoring.scale import Tuning
from fewsound.scoring.views import Views, describe, row_size

_LEAST_SHARED_BYTES = 1024


# By default every small constant is worked out in an ONNX Runtime session of its own, which is slower.
@value_prop_backend(ValuePropBackend.REFERENCE)
def exported(scorer: Scorer, acceptance: Acceptance) -> bytes:
    if (head := scorer.spaces[0].head.name) != "prototype":
        raise FewsoundError(f"only the prototype head can be exported, not {head}; pass --head prototype")
    encoder, waveform = _TracedEncoder(scorer.encoder), ndx.argument(shape=("samples",), dtype=ndx.float32)
    rate = scorer.highest_rate
    judgement = scorer.judge_views([_views(waveform, rate, space.tuning, encoder) for space in scorer.spaces])
    answers: Traced = judgement.answers
    accepted = acceptance(answers.known[0, :], answers.best[0, :], ndx) & judgement.sounding
    outputs = {
        "probabilities": ndx.astype(answers.probabilities[0, 0, :], ndx.float32),
        "unknown": ~accepted[0],
        "silent": ~judgement.sounding[0],
        "best": answers.best[0, 0],
        "known": ndx.astype(answers.known[0, 0], ndx.float32),
        "confidence": ndx.astype(answers.known[0, 0] * answers.right[0, 0], ndx.float32),
    }
    model = ndx.build({"waveform": waveform}, outputs)
    _share_constants(model.graph)
    metadata = {"classes": json.dumps(list(scorer.classes)), "sample_rate": str(rate)}
    onnx.helper.set_model_props(model, metadata | {"written_by": f"fewsound {__version__}"})
    return model.SerializeToString()


class _TracedEncoder(Encoder):
    """Hears a traced sound, by putting the encoder's graph into the trace."""

    def __init__(self, encoder: Encoder) -> None:
        self._graph, self.sample_rate = encoder_graph(encoder), encoder.sample_rate
        self.dimensions, self.frame_dimensions = encoder.dimensions, encoder.frame_dimensions

    def hear(self, sound: Sound) -> Hearing:
        heard = call(self._graph, getattr(sound, self._graph.graph.input[0].name))
        return Hearing({"vector": Average(heard["vector"], 0)}, heard.get("frames"))

    def finish(self, summary: Summary) -> Floats:
        return summary["vector"].values


def _views(waveform: Traced, rate: int, tuning: Tuning, encoder: Encoder) -> Views:
    """As `Describer` gives them for a clip of one piece."""
    heard = decimated(waveform, rate, tuning.rate(encoder.sample_rate))
    samples, sounding = trimmed(heard, encoder.sample_rate)
    sounding &= length(heard) >= SHORTEST_SECONDS * encoder.sample_rate
    row: Traced = describe(sound_of(samples, encoder.sample_rate, tuning.band), encoder).values
    rows: Traced = ndx.reshape(ndx.where(sounding, row, 0), (1, row_size(encoder)))
    return Views(rows, encoder.dimensions)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _share_constants(graph: onnx.GraphProto) -> None:
    """Each tuning brings a copy of the encoder, of which the file needs one."""
    names: dict[bytes, str] = {}
    for node in _nodes(graph):
        if node.op_type == "Constant" and (tensor := node.attribute[0].t).ByteSize() >= _LEAST_SHARED_BYTES:
            tensor.ClearField("name")
            if (stored := tensor.SerializeToString()) not in names:
                tensor.name = names[stored] = f"shared_{len(names)}"
                graph.initializer.append(tensor)
            node.CopyFrom(onnx.helper.make_node("Identity", [names[stored]], list(node.output)))

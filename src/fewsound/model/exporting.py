"""A model as one ONNX file, from waveform to answer, that holds no audio and needs only ONNX Runtime."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fewsound import __version__
from fewsound.common.errors import FewsoundError
from fewsound.common.graphs import Graph, Value
from fewsound.encoders.graphs.waveform import trimmed, vector_of
from fewsound.heads import Supports, calibration, rejection
from fewsound.model.classifier import Classifier

if TYPE_CHECKING:
    from fewsound.model.model import Model

_NEVER = 1e4


def exported(model: "Model") -> bytes:
    if model.head.name != "prototype":
        raise FewsoundError(f"only the prototype head can be exported, not {model.head.name}; pass --head prototype")
    graph, classifier, encoder = Graph(), model.classifier, model.encoder
    sound, sounding = trimmed(graph.input("waveform", "samples"), encoder.sample_rate)
    vector = vector_of(sound, encoder)
    judged, supports = vector, classifier.supports
    if classifier.adapted:
        judged, supports = (vector - classifier.adapted[0].centre).unit(), classifier.adapted[1]
    probabilities = (_to_prototypes(judged, supports) * supports.scale.sharpness)("Softmax")
    best = probabilities("ArgMax", keepdims=0)
    known, right = _belief(vector, best, classifier)
    thresholds = np.array([rejection.threshold_of(label, model.thresholds) for label in model.classes])
    outputs = {
        "probabilities": probabilities,
        "unknown": (known >= graph.op("Gather", thresholds, best))("And", sounding)("Not"),
        "silent": sounding("Not"),
        "best": best,
        "known": known,
        "confidence": known * right,
    }
    rate = encoder.sample_rate * encoder.slowdown
    metadata = {"classes": json.dumps(model.classes), "sample_rate": str(rate), "written_by": f"fewsound {__version__}"}
    return graph.serialise(outputs, metadata)


def _to_prototypes(vector: Value, supports: Supports) -> Value:
    """The head is linear in the query, so asking it about each axis gives its matrix."""
    size = supports.directions.shape[-1]
    return vector @ supports.task(np.eye(size, dtype=np.float32)).to_prototypes[0]


def _belief(vector: Value, best: Value, classifier: Classifier) -> tuple[Value, Value]:
    """`calibration.believe` and `rejection.doubt_factor`, for one query."""
    graph, supports, scale = vector.graph, classifier.supports, classifier.supports.scale
    count, similarity = len(supports.counts), vector @ supports.directions[0].T
    is_best = best("Equal", np.arange(count)).float()
    in_class = np.minimum(np.arange(supports.counts.max()), supports.counts[:, None] - 1) + supports.starts[:, None]

    def own(values: Value) -> Value:
        return values("Gather", best)

    def rival(values: Value) -> Any:
        return (values - is_best * _NEVER).reduce("Max") if count > 1 else own(values) * 0.0

    def relative(cosines: Value) -> Value:
        return (cosines - scale.between) / (scale.within - scale.between)

    to_classes = relative(vector @ supports.class_means(supports.directions[0].T))
    nearest, whitened = relative(similarity("Gather", in_class).reduce("Max", 1)), _to_prototypes(vector, supports)
    odds = (((whitened - own(whitened)) * scale.sharpness)("Min", 30.0)("Exp") * (1.0 - is_best)).reduce("Sum")
    columns = [
        own(to_classes),
        rival(to_classes),
        (to_classes.reduce("Sum") - own(to_classes)) / float(max(count - 1, 1)),
    ]
    columns += [
        own(nearest),
        rival(nearest),
        own(relative(whitened)),
        rival(relative(whitened)),
        (odds + 1e-6)("Log") / 5.0,
    ]
    of_class = graph.op("Gather", calibration.class_features(supports)[0], best)
    state = graph.concat([*(column.reshape(1) for column in columns), of_class])(
        "Clip", -calibration.REACH, calibration.REACH
    )
    for number, (weight, bias) in enumerate(calibration.layers()):
        state = (state("Relu") if number else state) @ weight + bias
    others = rejection.noise_nearness((vector @ rejection.noise_vectors(classifier.encoder).T).reduce("Max"), scale)
    if len(classifier.others):
        others = others("Max", (vector @ classifier.others.T).reduce("Max"))
    doubt = ((similarity.reduce("Max") - others) * scale.sharpness + rejection.BENEFIT_OF_DOUBT)("Sigmoid")
    known, right = (state("Sigmoid")("Gather", number) for number in (0, 1))
    return known * doubt, right if count > 1 else right * 0.0 + 1.0

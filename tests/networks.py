"""Tiny ONNX and LiteRT files with the inputs and outputs of well-known models."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fewsound import Audio, load_audio
from fewsound.audio.sound import Sound
from fewsound.audio.synthetic import take

FRAME = 200


def check_batch_independence(encoder, rng):
    clips = [take("bird", rng), Audio(take("siren", rng).samples[:400]), Audio(np.tile(take("knock", rng).samples, 9))]
    together = encoder.embed(clips)
    np.testing.assert_allclose(together, [encoder.embed(clip, workers=1)[0] for clip in clips], atol=1e-5)
    assert np.abs(together[0] - together[2]).max() > 1e-5


def heard(encoder, samples):
    return encoder.finish(encoder.hear(Sound.of(np.asarray(samples, np.float32), encoder.sample_rate)).summary)


def check_thread_safety(encoder, rng):
    sounds = [load_audio(take(name, rng), encoder.sample_rate).samples for name in ("bird", "knock", "siren") * 2]
    with ThreadPoolExecutor(3) as pool:
        at_once = list(pool.map(lambda samples: heard(encoder, samples), sounds))
    np.testing.assert_array_equal(at_once, [heard(encoder, samples) for samples in sounds])


def with_settings(path, **settings):
    path.with_suffix(".json").write_text(json.dumps(settings))
    return path


def onnx_file(path, shape, nodes, outputs, source="audio", element=TensorProto.FLOAT, metadata=None, **constants):
    """A node is `"output = Operator input ..."`, alone or paired with its attributes. `outputs` may give shapes."""
    made = []
    for node in nodes:
        text, attributes = (node, {}) if isinstance(node, str) else node
        output, _, operator, *inputs = text.split()
        made.append(helper.make_node(operator, inputs, [output], **attributes))
    shapes = outputs if isinstance(outputs, dict) else dict.fromkeys(outputs)
    arrays = {name: np.asarray(value) for name, value in constants.items()}
    graph = helper.make_graph(
        made,
        path.stem,
        [helper.make_tensor_value_info(source, element, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes) for name, sizes in shapes.items()],
        [numpy_helper.from_array(a.astype("f4") if a.dtype.kind == "f" else a, name) for name, a in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    path.write_bytes(model.SerializeToString())
    return path


def spectrum_file(path, shape, bins, nodes=("embedding = Identity spectrum",), outputs=("embedding",), **options):
    """`nodes` may read `power` (1, frames, bins), `channels` (1, bins, frames) and their mean, `spectrum`."""
    angles = np.outer(np.arange(FRAME), np.pi * np.arange(bins) / bins)
    front = [
        ("samples = Cast audio", {"to": TensorProto.FLOAT}),
        "frames = Reshape samples framing",
        "real = MatMul frames cosines",
        "imaginary = MatMul frames sines",
        "real2 = Mul real real",
        "imaginary2 = Mul imaginary imaginary",
        "power = Add real2 imaginary2",
        ("channels = Transpose power", {"perm": [0, 2, 1]}),
        ("spectrum = ReduceMean power", {"axes": [1], "keepdims": 0}),
    ]
    waves = {"framing": [1, -1, FRAME], "cosines": np.cos(angles), "sines": np.sin(angles)}
    return onnx_file(path, shape, [*front, *nodes], outputs, **waves, **options)


def tflite_classifier(path, hidden, classes, any_length=False, output_name=None):
    """Frames of the waveform through `hidden` (features, FRAME) and a ReLU, their mean, and sigmoid scores."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model, graph = schema.ModelT(version=3, buffers=[schema.BufferT()], operatorCodes=[]), schema.SubGraphT()
    model.subgraphs, graph.tensors, graph.operators = [graph], [], []

    def tensor(shape, data=None):
        integer = data is not None and data.dtype.kind == "i"
        if data is not None:
            model.buffers.append(schema.BufferT(data=np.frombuffer(data.astype("i4" if integer else "f4"), np.uint8)))
        kind = schema.TensorType.INT32 if integer else schema.TensorType.FLOAT32
        buffer = 0 if data is None else len(model.buffers) - 1
        graph.tensors.append(schema.TensorT(shape=list(shape), type=kind, buffer=buffer, name=f"t{len(graph.tensors)}"))
        return len(graph.tensors) - 1

    def apply(operator, source, shape, constant=None, **options):
        code = getattr(schema.BuiltinOperator, operator)
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=1))
        inputs = [source] if constant is None else [source, tensor(constant.shape, constant.ravel())]
        inputs += [-1] * (operator == "FULLY_CONNECTED")  # no bias
        step = schema.OperatorT(len(model.operatorCodes) - 1, inputs, [tensor(shape)], **options)
        graph.operators.append(step)
        return step.outputs[0]

    graph.inputs = [tensor([1, 10 * FRAME])]
    graph.tensors[0].shapeSignature = [1, -1] if any_length else None
    frames = apply("RESHAPE", 0, [10, FRAME], np.array([-1, FRAME]))
    features = apply("RELU", apply("FULLY_CONNECTED", frames, [10, len(hidden)], hidden), [10, len(hidden)])
    keeping = {
        "builtinOptionsType": schema.BuiltinOptions.ReducerOptions,
        "builtinOptions": schema.ReducerOptionsT(True),
    }
    mean = apply("MEAN", features, [1, len(hidden)], np.array([0]), **keeping)
    logits = apply("FULLY_CONNECTED", mean, [1, classes], np.ones((classes, len(hidden))))
    graph.outputs = [apply("LOGISTIC", logits, [1, classes])]
    if output_name:
        graph.outputs.append(logits)
        outputs = [schema.TensorMapT("label", graph.outputs[0]), schema.TensorMapT(output_name, logits)]
        model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT("inputs", 0)], outputs, "serving_default")]
    flatbuffer_utils.write_model(model, path)
    return path

"""An encoder as one ONNX graph, for an export to build on."""

import numpy as np
import onnx
from onnx import compose, numpy_helper, parser

from fewsound.common.errors import FewsoundError
from fewsound.common.runtime import OPSET
from fewsound.common.trained import ENCODER
from fewsound.encoders.base import FRAME_STRIDE, Encoder
from fewsound.encoders.first_release import MappedKind
from fewsound.encoders.parts import BINS, FRAMES
from fewsound.encoders.projected import OneKind
from fewsound.encoders.trained import AdaptedEncoder, BasedEncoder, NetworkEncoder
from fewsound.encoders.windows import LEVEL, LOG_OFFSET, LOUDNESS_EMPHASIS, SOUNDNET_SCALE, VGGISH_FRONT_END

_IR_VERSION = 9


def encoder_graph(encoder: Encoder) -> onnx.ModelProto:
    """Its outputs are `vector`, as `finish` gives it, and `frames` where `hear` gives any.

    The input is `magnitudes`, (frames, 201), which it hears as one window: cut longer sounds by `windows_of`.
    For a network that was trained on audio, it is `waveform`: the samples of a sound without the silence around it.
    """
    assembly = _Assembly()
    vector = _vector(assembly, encoder)
    assembly.add(f"vector = Identity({vector})")
    outputs = f"float[{encoder.dimensions}] vector"
    if encoder.frame_dimensions:
        outputs += f", float[rows, {encoder.frame_dimensions}] frames"
    return assembly.model(outputs)


class _Assembly:
    """Finished graphs, joined by nodes in ONNX's text form."""

    def __init__(self) -> None:
        self.input = ""
        self._graph, self._count = onnx.GraphProto(), 0

    def add(self, text: str, **constants: object) -> None:
        self._graph.node.extend(parser.parse_graph(f"step () => () {{ {text} }}").node)
        for name, value in constants.items():
            array = np.asarray(value)
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
            self._graph.initializer.append(numpy_helper.from_array(array, name))

    def call(self, stored: bytes, argument: str) -> dict[str, str]:
        """Feed a graph its one input. Returns the names that its outputs have here."""
        self._count += 1
        prefix = f"graph{self._count}_"
        graph = compose.add_prefix_graph(onnx.load_model_from_string(stored).graph, prefix)
        self._graph.node.append(onnx.helper.make_node("Identity", [argument], [graph.input[0].name]))
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        names = {output.name.removeprefix(prefix): f"{prefix}output{n}" for n, output in enumerate(graph.output)}
        for name, alias in names.items():
            self._graph.node.append(onnx.helper.make_node("Identity", [prefix + name], [alias]))
        return names

    def model(self, outputs: str) -> onnx.ModelProto:
        header = f'<ir_version: {_IR_VERSION}, opset_import: ["": {OPSET}]>'
        model = parser.parse_model(f"{header} encoder ({self.input}) => ({outputs}) {{ }}")
        model.graph.MergeFrom(self._graph)
        return model


def _vector(assembly: _Assembly, encoder: Encoder) -> str:
    if isinstance(encoder, OneKind):
        return _shipped(assembly, encoder)
    if isinstance(encoder, NetworkEncoder):
        return _scaled(assembly, _windowed(assembly, encoder), encoder.normalised)
    if isinstance(encoder, AdaptedEncoder):
        vector = _vector(assembly, encoder.base)
        assembly.add(f"{vector}_row = Unsqueeze({vector}, {vector}_axis)", **{f"{vector}_axis": [0]})
        (rows,) = assembly.call(encoder.files[ENCODER], f"{vector}_row").values()
        assembly.add(f"{rows}_vector = Squeeze({rows}, {vector}_axis)")
        return _scaled(assembly, f"{rows}_vector", encoder.normalised)
    if isinstance(encoder, BasedEncoder):
        return _vector(assembly, encoder.base)
    raise FewsoundError(f"only fewsound's own and trained encoders can be exported, not {encoder.name}")


def _scaled(assembly: _Assembly, rows: str, to_unit: bool = True) -> str:
    if not to_unit:
        return rows
    assembly.add(f"{rows}_unit = LpNormalization({rows})")
    return f"{rows}_unit"


def _shipped(assembly: _Assembly, encoder: OneKind) -> str:
    assembly.input, groups = f"float[time, {BINS}] magnitudes", []
    for part in encoder.parts:
        outputs = assembly.call(part.graph(), "magnitudes")
        groups += [outputs[group] for group in part.group_sizes]
    for group in groups:
        assembly.add(f"{group}_flat = Reshape({group}, {group}_shape)", **{f"{group}_shape": [-1]})
    projection = encoder.projection
    assembly.add(
        f"""features = Concat<axis = 0>({", ".join(f"{group}_flat" for group in groups)})
        centred = Sub(features, feature_means)
        standard = Mul(centred, feature_scales)
        along = MatMul(directions, standard)
        excess = Mul(along, removed)
        nuisance = MatMul(excess, directions)
        whitened = Sub(standard, nuisance)""",
        feature_means=projection.mean,
        feature_scales=projection.scale,
        directions=projection.directions,
        removed=projection.removed,
    )
    if encoder.frame_projection:
        _frames(assembly, outputs[FRAMES], encoder)
    vector = _scaled(assembly, "whitened")
    if not isinstance(encoder, MappedKind):
        return vector
    assembly.add(
        f"""amounts = MatMul(from_current, {vector})
        explained = MatMul(amounts, components)
        spare_features = Gather({vector}, filler)
        filling = Mul(spare_features, filler_gain)
        earlier = Add(explained, filling)""",
        filler=encoder.map.filler,
        filler_gain=encoder.map.filler_gain,
        from_current=encoder.map.from_current,
        components=encoder.map.components,
    )
    return _scaled(assembly, "earlier")


def _frames(assembly: _Assembly, states: str, encoder: OneKind) -> None:
    """Each state is repeated for as many rows as it lasts."""
    assert encoder.frame_projection
    assembly.add(
        f"""reduced = MatMul({states}, frame_matrix)
        shifted = Add(reduced, frame_offset)
        coarse = LpNormalization(shifted)
        frame_counts = Shape<end = 1>(magnitudes)
        frame_count = Squeeze(frame_counts)
        row_starts = Range(first_frame, frame_count, row_stride)
        state_numbers = Div(row_starts, state_stride)
        frames = Gather(coarse, state_numbers)""",
        frame_matrix=encoder.frame_projection[0],
        frame_offset=encoder.frame_projection[1],
        first_frame=0,
        row_stride=FRAME_STRIDE,
        state_stride=encoder.state_stride,
    )


def _windowed(assembly: _Assembly, encoder: NetworkEncoder) -> str:
    """The second form of `Windows` and of `NetworkEncoder.hear`. A test holds the two together."""
    assembly.input, windows = "float[samples] waveform", encoder.windows
    is_waveform = windows.form == "waveform"
    assembly.add(
        f"""totals = Shape(waveform)
        total = Squeeze(totals)
        last_sample = Sub(total, one)
        gaps = Div(last_sample, length)
        count = Add(gaps, one)
        numbers = Range(zero, count, one)
        spare = Sub(total, length)
        reach = Max(spare, zero)
        spread = Mul(numbers, reach)
        divisor = Max(gaps, one)
        starts = Div(spread, divisor)
        start_column = Unsqueeze(starts, last_axis)
        taken = {"Identity(length)" if is_waveform else "Min(total, length)"}
        offsets = Range(zero, taken, one)
        places = Add(start_column, offsets)
        wrapped = Mod(places, total)
        parts = Gather(waveform, wrapped)
        means = ReduceMean(parts, last_axis)
        deviations = Sub(parts, means)
        squares = Mul(deviations, deviations)
        variances = ReduceMean(squares, last_axis)
        roots = Sqrt(variances)
        amplitudes = Add(roots, tiny)
        gains = Div(level, amplitudes)
        levelled = Mul(parts, gains)""",
        zero=0,
        one=1,
        last_axis=[-1],
        length=round(windows.seconds * windows.sample_rate),
        tiny=1e-9,
        level=LEVEL * (SOUNDNET_SCALE if is_waveform else 1),
    )
    inputs = "levelled" if is_waveform else _log_mel(assembly, round(windows.seconds * windows.sample_rate))
    (rows,) = assembly.call(encoder.files[ENCODER], inputs).values()
    assembly.add(
        f"""odds = Pow(amplitudes, emphasis)
        all_odds = ReduceSum(odds)
        shares = Div(odds, all_odds)
        weighted = Mul({rows}, shares)
        pooled = ReduceSum<keepdims = 0>(weighted, first_axis)""",
        emphasis=LOUDNESS_EMPHASIS,
        first_axis=[0],
    )
    return "pooled"


def _log_mel(assembly: _Assembly, length: int) -> str:
    front_end, size = VGGISH_FRONT_END, VGGISH_FRONT_END.window_size
    transform = np.fft.rfft(np.diag(np.hanning(size + 1)[:-1]), front_end.fft_size)
    assembly.add(
        """missing = Sub(length, taken)
        padding = Mul(missing, after_last)
        padded = Pad(levelled, padding)
        framing = Add(frame_starts, frame_offsets)
        framed = Gather<axis = 1>(padded, framing)
        real = MatMul(framed, cosines)
        imaginary = MatMul(framed, sines)
        real_power = Mul(real, real)
        imaginary_power = Mul(imaginary, imaginary)
        power = Add(real_power, imaginary_power)
        spectrum = Sqrt(power)
        mel = MatMul(spectrum, filters)
        raised = Add(mel, log_offset)
        log_mel = Log(raised)""",
        after_last=[0, 0, 0, 1],
        frame_starts=np.arange(0, length - size + 1, front_end.hop)[:, None],
        frame_offsets=np.arange(size),
        cosines=transform.real,
        sines=transform.imag,
        filters=front_end.filters,
        log_offset=LOG_OFFSET,
    )
    return "log_mel"

"""An encoder as one ONNX graph, for an export to build on.

`finish` is traced. How a sound is cut into windows has its second form here; a test holds the two together.
"""

import ndonnx as ndx
import onnx
import spox
from spox.opset.ai.onnx import v21 as op

from fewsound.audio.traced import Traced, gathered, magnitudes, padded
from fewsound.common.arrays import length, softmax, unit
from fewsound.common.errors import FewsoundError
from fewsound.common.trained import ENCODER
from fewsound.encoders.base import FRAME_STRIDE, Encoder
from fewsound.encoders.parts import BINS, FRAMES, LOG_WEIGHT
from fewsound.encoders.pooling import Average
from fewsound.encoders.projected import OneKind, window_length
from fewsound.encoders.trained import AdaptedEncoder, BasedEncoder, NetworkEncoder
from fewsound.encoders.windows import LEVEL, LOG_OFFSET, LOUDNESS_EMPHASIS, SOUNDNET_SCALE, VGGISH_FRONT_END


def encoder_graph(encoder: Encoder) -> onnx.ModelProto:
    """Its outputs are `vector`, as `finish` gives it, and `frames` where `hear` gives any.

    The input is named after what it takes of a `Sound`: `magnitudes` or, for a network trained on audio, `samples`.
    """
    return ndx.build(*_traced(encoder))


def call(graph: onnx.ModelProto, argument: Traced) -> dict[str, Traced]:
    """The outputs, by name, of a graph with one input."""
    return {name: ndx.asarray(value) for name, value in spox.inline(graph)(argument.unwrap_spox()).items()}


def _traced(encoder: Encoder) -> tuple[dict[str, Traced], dict[str, Traced]]:
    """The inputs and the outputs."""
    if isinstance(encoder, OneKind):
        spectrogram = ndx.argument(shape=("time", BINS), dtype=ndx.float32)
        return {"magnitudes": spectrogram}, _shipped(encoder, spectrogram)
    if isinstance(encoder, NetworkEncoder):
        samples = ndx.argument(shape=("time",), dtype=ndx.float32)
        return {"samples": samples}, {"vector": _windowed(encoder, samples)}
    if not isinstance(encoder, BasedEncoder):
        raise FewsoundError(f"only fewsound's own and trained encoders can be exported, not {encoder.name}")
    inputs, outputs = _traced(encoder.base)
    if isinstance(encoder, AdaptedEncoder):
        outputs["vector"] = encoder.scaled(_through_network(encoder, outputs["vector"][None, :])[0, :])
    return inputs, outputs


def _through_network(encoder: Encoder, inputs: Traced) -> Traced:
    (rows,) = call(onnx.load_model_from_string(encoder.files[ENCODER]), inputs).values()
    return rows


def _shipped(encoder: OneKind, spectrogram: Traced) -> dict[str, Traced]:
    """As `OneKind.hear`, with a loop over the windows."""
    count, size = length(spectrogram), window_length(length(spectrogram))

    def hear_window(number: spox.Var, going: spox.Var) -> list[spox.Var]:
        """Each part's features and their weight, then the frames, filled up to those of a whole window."""
        start, results = ndx.reshape(ndx.asarray(number), ()) * size, []
        for part in encoder.parts:
            heard = call(onnx.load_model_from_string(part.graph()), spectrogram[start : start + size, :])
            results.append(ndx.concat([ndx.reshape(heard[group], (-1,)) for group in part.group_sizes]))
            results.append(ndx.reshape(heard[LOG_WEIGHT], ()))
        if encoder.frame_projection:
            states = ndx.minimum(ndx.arange(0, size, FRAME_STRIDE) // encoder.state_stride, length(heard[FRAMES]) - 1)
            results.append(ndx.take(heard[FRAMES], states, axis=0))
        return [going, *(array.unwrap_spox() for array in results)]

    windows: Traced = -(-count // size)
    stacked: list[Traced] = [ndx.asarray(each) for each in op.loop(windows[None].unwrap_spox(), body=hear_window)]
    summary = {
        part.name: Average(softmax(log_weights) @ features, 0)
        for part, features, log_weights in zip(encoder.parts, stacked[::2], stacked[1::2], strict=False)
    }
    outputs = {"vector": encoder.finish(summary)}
    if encoder.frame_projection:
        matrix, offset = encoder.frame_projection
        states: Traced = ndx.reshape(stacked[-1], (-1, len(matrix)))[: -(-count // FRAME_STRIDE), :]
        outputs[FRAMES] = unit(states @ matrix + offset)
    return outputs


def _windowed(encoder: NetworkEncoder, samples: Traced) -> Traced:
    """As `Windows` and `NetworkEncoder.hear`."""
    size, total = round(encoder.windows.seconds * encoder.sample_rate), length(samples)
    gaps, is_waveform = (total - 1) // size, encoder.windows.form == "waveform"
    starts = ndx.arange(gaps + 1) * ndx.maximum(total - size, 0) // ndx.maximum(gaps, 1)
    if is_waveform:
        samples = ndx.take(samples, ndx.arange(ndx.maximum(total, size)) % total)
    taken = ndx.minimum(length(samples), size)
    parts = gathered(samples, starts, taken)
    amplitudes = ndx.std(parts, axis=1) + 1e-9
    scaled = padded(parts * (LEVEL / amplitudes[:, None]), 0, size - taken)
    if is_waveform:
        inputs = scaled * SOUNDNET_SCALE
    else:
        inputs = ndx.log(magnitudes(scaled, VGGISH_FRONT_END) @ VGGISH_FRONT_END.filters + LOG_OFFSET)
    weights = amplitudes**LOUDNESS_EMPHASIS
    return encoder.scaled(weights @ _through_network(encoder, inputs) / ndx.sum(weights))

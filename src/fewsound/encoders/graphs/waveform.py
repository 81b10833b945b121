"""The front end's second form, for `export`: trimming, windows and mel spectrograms as ONNX operators.

`audio/sounding.py`, `audio/mel.py` and `encoders/windows.py` are the first form; a test holds the two together.
"""

import numpy as np

from fewsound.audio.mel import MelFrontEnd
from fewsound.audio.sounding import EDGE_POWER_RATIO, HOPS_PER_SECOND, PIECE_SECONDS, SILENCE_POWER
from fewsound.common.errors import FewsoundError
from fewsound.common.graphs import Value
from fewsound.common.trained import ENCODER
from fewsound.encoders.backbone import SPECTRUM, WINDOW_SAMPLES
from fewsound.encoders.base import Encoder
from fewsound.encoders.graphs.assembly import parts_of, statistics_of, summary_of
from fewsound.encoders.graphs.parts import Values
from fewsound.encoders.projected import OneKind
from fewsound.encoders.trained import AdaptedEncoder, NetworkEncoder
from fewsound.encoders.windows import LEVEL, LOG_OFFSET, LOUDNESS_EMPHASIS, SOUNDNET_SCALE, VGGISH_FRONT_END


def _true_span(flags: Value) -> tuple[Value, Value]:
    """The first place that is true, and the place after the last; all of it if none is."""
    return flags.float()("ArgMax"), flags.float()("ArgMax", select_last_index=1) + 1


def _variance(rows: Value) -> Value:
    centred = rows - rows.reduce("Mean", -1, keep=True)
    return (centred * centred).reduce("Mean", -1)


def trimmed(samples: Value, sample_rate: int) -> tuple[Value, Value]:
    """The sound without the silence around it, and whether there is any."""
    hop, graph = sample_rate // HOPS_PER_SECOND, samples.graph
    samples = samples.slice(*_true_span(samples("Abs")("Greater", 0.0)))
    margin = samples.length()("Less", 2 * hop)("Where", hop, 0)
    samples = samples("Pad", graph.concat([margin, margin]))
    powers = _variance(samples.slice(0, samples.length() / hop * hop).reshape(-1, hop))
    floor = powers.reduce("Max") * EDGE_POWER_RATIO
    first, last = _true_span(powers >= floor)
    sound = samples.slice((first - 1)("Max", 0) * hop, (last + 1) * hop)
    sound = sound - sound.reduce("Mean")
    first, last = _true_span(sound("Abs")("Greater", floor("Sqrt")))
    long_enough = last - first >= 2 * hop
    sound = sound.slice(long_enough("Where", first, 0), long_enough("Where", last, sound.length()))
    return sound, powers.reduce("Max") >= SILENCE_POWER


def power(samples: Value, front_end: MelFrontEnd) -> Value:
    """The spectrogram along the last axis."""
    size, count = front_end.window_size, samples("Shape", start=-1).reshape()
    if front_end.centred:
        samples, count = samples("Pad", [size // 2] * 2, mode="reflect"), count / front_end.hop
    else:
        count = (count - size) / front_end.hop + 1
    frames = samples(
        "Gather", samples.graph.op("Range", 0, count, 1).reshape(-1, 1) * front_end.hop + np.arange(size), axis=-1
    )
    transform = np.fft.rfft(np.diag(np.hanning(size + 1)[:-1]), front_end.fft_size)
    real, imaginary = frames @ transform.real, frames @ transform.imag
    return real * real + imaginary * imaginary


def _shipped(sound: Value, encoder: OneKind) -> Value:
    """A graph cannot count its windows as it runs, so it has all three; those not needed are a stub of no weight."""
    graph, kind, parts = sound.graph, str(encoder.kind), parts_of(encoder.name, [str(encoder.kind)])
    count = (sound.length() + (WINDOW_SAMPLES - 1)) / WINDOW_SAMPLES
    size, longer = sound.length() / count, sound.length()("Mod", count)
    windows: list[Values] = []
    for number in range(PIECE_SECONDS * encoder.sample_rate // WINDOW_SAMPLES):
        used = count("Greater", number)
        start, end = (size * edge + longer("Min", edge) for edge in (number, number + 1))
        window = sound.slice(used("Where", start, 0), used("Where", end, SPECTRUM.window_size))
        summary = summary_of(parts, power(window, SPECTRUM))
        windows.append(summary | {kind: used("Where", summary[kind], -1e9)})
    shares = graph.concat([window[kind] for window in windows])("Softmax")

    def merged(name: str) -> Value:
        return graph.op("Sum", *(window[name] * shares("Gather", number) for number, window in enumerate(windows)))

    projection = encoder.projection
    standard = (graph.concat(list(statistics_of(parts, merged).values())) - projection.mean) * projection.scale
    return (standard - (standard @ projection.directions.T * projection.removed) @ projection.directions).unit()


def _trained(sound: Value, encoder: NetworkEncoder) -> Value:
    graph, windows = sound.graph, encoder.windows
    length, total = round(windows.seconds * windows.sample_rate), sound.length().reshape()
    count, is_waveform = (total + (length - 1)) / length, windows.form == "waveform"
    starts = graph.op("Range", 0, count, 1) * (total - length)("Max", 0) / (count - 1)("Max", 1)
    taken = length if is_waveform else total("Min", length)
    parts = sound("Gather", (starts.reshape(-1, 1) + graph.op("Range", 0, taken, 1))("Mod", total))
    amplitudes = _variance(parts)("Sqrt") + 1e-9
    scaled = parts * LEVEL / amplitudes.reshape(-1, 1)
    if is_waveform:
        inputs = scaled * SOUNDNET_SCALE
    else:
        padded = scaled("Pad", graph.concat([[0, 0, 0], length - parts("Shape", start=1)]))
        inputs = (power(padded, VGGISH_FRONT_END)("Sqrt") @ VGGISH_FRONT_END.filters + LOG_OFFSET)("Log")
    return (amplitudes("Pow", LOUDNESS_EMPHASIS) @ graph.inline(encoder.files[ENCODER], inputs)).unit()


def vector_of(sound: Value, encoder: Encoder) -> Value:
    """The unit vector of a trimmed sound."""
    if isinstance(encoder, OneKind):
        return _shipped(sound, encoder)
    if isinstance(encoder, NetworkEncoder):
        return _trained(sound, encoder)
    if isinstance(encoder, AdaptedEncoder):
        return (
            sound.graph.inline(encoder.files[ENCODER], vector_of(sound, encoder.base).reshape(1, -1)).reshape(-1).unit()
        )
    raise FewsoundError(f"only fewsound's own and trained encoders can be exported, not {encoder.name}")

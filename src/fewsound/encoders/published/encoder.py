"""A network file as an encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import numpy as np

from fewsound.common.arrays import Floats, unit
from fewsound.common.errors import FewsoundError, naming_os_errors, require_extra, warn
from fewsound.common.trained import digest
from fewsound.encoders.foreign import WINDOW_SECONDS, ForeignEncoder, at_peak
from fewsound.encoders.pooling import Summary
from fewsound.encoders.published.conventions import YAMNET, Conventions, is_shaped_like_a_classifier, recognise
from fewsound.encoders.published.embedding_tensor import embedding_tensor
from fewsound.encoders.published.inputs import Input, KaldiFilterbanks, log_mel_patches
from fewsound.encoders.published.network import Cut, NetworkFile, Role
from fewsound.encoders.published.settings import Settings
from fewsound.encoders.published.statistics import YAMNET_STATISTICS, Statistics, signature_sound
from fewsound.encoders.windows import VGGISH_FRONT_END

_WESPEAKER_INPUT = "feats"


class FileEncoder(ForeignEncoder):
    def __init__(self, path: Path, cut: Cut, fed: Input, conventions: Conventions, log_offset: float) -> None:
        self.name, self.conventions = str(path.resolve()), conventions
        self._run, self._input, self._log_offset = cut.run, fed, log_offset
        self.sample_rate = rate = conventions.sample_rate
        self.peak = conventions.peak
        self.window_length = fed.samples_at(rate) or conventions.window_length or WINDOW_SECONDS * rate
        self._filled_length = fed.samples_at(rate) or conventions.window_length or fed.fewest_samples
        self._filterbanks = KaldiFilterbanks(rate) if fed.form == "filterbanks" else None
        self.fingerprint = digest(cut.content + repr((rate, log_offset)).encode())
        self._centre: Floats | float = 0.0
        if conventions != Conventions(rate):
            self.fewest_samples = 0  # they say how a short sound is filled
            self.fingerprint += f"/{digest(repr(astuple(conventions)).encode())[:8]}"
        self.probe()
        if conventions == YAMNET and YAMNET_STATISTICS.exists():
            self._adopt(Statistics.read(YAMNET_STATISTICS))

    def vector(self, samples: Floats) -> Floats:
        samples = self._filled(samples)
        if self.conventions.levels_each_window:
            samples = at_peak(samples - samples.mean(), self.peak)
        if self._input.form == "patches":
            inputs = log_mel_patches(samples, self._log_offset)
        else:
            inputs = [self._filterbanks(samples) if self._filterbanks else samples]
        return np.mean([_over_time(self._run(values.reshape(self._input.shape))) for values in inputs], axis=0)

    def _filled(self, samples: Floats) -> Floats:
        filling = self.conventions.filling
        shortest = self._filled_length if filling == "repeats" else self.conventions.briefest
        samples = np.resize(samples, max(len(samples), shortest))
        missing = max(0, self._filled_length - len(samples))
        before = missing // 2 if filling == "silence around" else min(missing, self.conventions.lead_in)
        return np.pad(samples, (before, missing - before))

    def uncentred(self, summary: Summary) -> Floats:
        mean = summary["mean"].values
        return unit(np.sign(mean) * np.sqrt(np.abs(mean)) if self.conventions.takes_roots else mean)

    def finish(self, summary: Summary) -> Floats:
        return unit(self.uncentred(summary) - self._centre).astype(np.float32)

    def earlier(self) -> ForeignEncoder | None:
        """It took any input but patches for a waveform, at 16 kHz unless told, and cut at any last pooling."""
        path = Path(self.name)
        if path.suffix.lower() != ".onnx":
            return None
        network = _reader(path)(path)
        settings, shape = Settings.of(network), network.input_shape
        named = [name for name in network.outputs if "embed" in name.lower()]
        pooled = [layer.outputs[0] for layer in network.layers if layer.role is Role.POOLING]
        cut = network.cut(settings.output or [*named, *pooled[-1:], *network.outputs][0])
        waveform = Input("waveform", shape[-1], (*[1] * (len(shape) - 1), -1))
        fed = self._input if self._input.form == "patches" else waveform
        return FileEncoder(path, cut, fed, Conventions(settings.sample_rate or 16_000), settings.log_offset)

    def _adopt(self, statistics: Statistics) -> None:
        """Only if they were measured on these weights, and not on another network of this shape."""
        if statistics.matches(self.uncentred(self.summarise(signature_sound()))):
            self._centre, self.scale, self.scale_is_known = statistics.centre, statistics.scale, True
            self.fingerprint += f"/{digest(statistics.centre.tobytes())[:8]}"


def _over_time(output: Floats) -> Floats:
    output = np.atleast_1d(output.squeeze())
    return output.reshape(-1, output.shape[-1]).mean(axis=0)


def open_file(path: Path) -> FileEncoder:
    """An `.onnx` or `.tflite` file."""
    reader = _reader(path)
    with naming_os_errors(path):
        path.stat()
    with _naming_faults(path, reader.format_name):
        network = reader(path)
        settings, fed = Settings.of(network), Input.of(network.input_shape)
        cut = network.cut(embedding_tensor(network, settings.output, is_shaped_like_a_classifier(fed)))
        known = recognise(network, fed, partial(_width, cut, fed))
        conventions = _conventions(network, fed, settings, known)
    return FileEncoder(path, cut, fed, conventions, settings.log_offset)


def _reader(path: Path) -> type[NetworkFile]:
    if path.suffix.lower() == ".onnx":
        from fewsound.encoders.published.onnx_file import OnnxFile

        return OnnxFile
    require_extra("tflite", "ai_edge_litert")
    from fewsound.encoders.published.tflite_file import TfliteFile

    return TfliteFile


@contextmanager
def _naming_faults(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except FewsoundError as error:
        raise FewsoundError(f"{path}: {error}") from error
    except Warning:  # made an error by the caller's filter
        raise
    except Exception as error:  # the readers and the runtimes each raise their own
        cause = str(error)[:200]
        raise FewsoundError(f"{path}: is not {format_name} model with one input that can be run ({cause})") from error


def _width(cut: Cut, fed: Input) -> int:
    shape = [size if size > 0 else fed.length or VGGISH_FRONT_END.sample_rate for size in fed.shape]
    return len(_over_time(cut.run(np.zeros(shape, np.float32))))


def _conventions(network: NetworkFile, fed: Input, settings: Settings, known: Conventions | None) -> Conventions:
    """A stated rate holds over a recognised one. Whatever else is assumed is said."""
    if settings.sample_rate:
        return replace(known, sample_rate=settings.sample_rate) if known else Conventions(settings.sample_rate)
    remedy = f'write {{"sample_rate": RATE}} in {network.path.with_suffix(".json")}'
    if known:
        if fed.form == "filterbanks" and network.input_name != _WESPEAKER_INPUT:
            warn(
                f"{network.path}: its input is taken for WeSpeaker's Kaldi filterbanks, at a sample rate of "
                f"{known.sample_rate} Hz; to confirm that, or to change the rate, {remedy}"
            )
        return known
    if fed.form == "patches":
        return Conventions(VGGISH_FRONT_END.sample_rate)
    if not network.default_rate:
        raise FewsoundError(f"does not say its sample rate, and is not a model that fewsound knows; {remedy}")
    warn(
        f"{network.path}: does not say its sample rate, so it is fed {network.default_rate} Hz; "
        f"to confirm or change that, {remedy}"
    )
    return Conventions(network.default_rate)

"""Audio as it arrives, from a microphone or a pipe."""

import queue
import threading
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.error import UnusedOptionWarning

from fewsound.audio.channels import Downmix
from fewsound.audio.containers import channels_of
from fewsound.audio.samples import Audio, check_sample_rate, silence_invalid, to_float
from fewsound.common.errors import FewsoundError, require_extra, warn

_BLOCK_SECONDS = 0.05
_MOST_WAITING_SECONDS = 60
_STALLED_SECONDS = 5


def _mono(channels: np.ndarray, rate: int, channel: int | None, downmix: Downmix) -> Audio:
    if channel is not None and channel > len(channels):
        raise FewsoundError(f"the stream has no channel {channel}, only {len(channels)}")
    chosen = channels if channel is None else channels[channel - 1 : channel]
    return Audio(downmix(silence_invalid(to_float(chosen))[0], rate), rate)


def microphone(
    device: str | int | None = None, channel: int | None = None, sample_rate: int | None = None
) -> Iterator[Audio]:
    """Blocks from an input device, named by its number or part of its name; by default at its own rate."""
    if sample_rate is not None:
        check_sample_rate(sample_rate)
    require_extra("live", "sounddevice")
    try:
        import sounddevice
    except OSError as error:
        raise FewsoundError(
            "the microphone needs the PortAudio library (on Debian: apt install libportaudio2)"
        ) from error
    waiting: queue.Queue[np.ndarray] = queue.Queue(round(_MOST_WAITING_SECONDS / _BLOCK_SECONDS))
    lost: list[bool] = []

    def take(samples: np.ndarray, _count: int, _time: Any, status: Any) -> None:
        if status.input_overflow or waiting.full():
            lost.append(True)
        if not waiting.full():
            waiting.put(samples.T.copy())

    try:
        described, downmix = sounddevice.query_devices(device, "input"), Downmix()
        rate = sample_rate or round(described["default_samplerate"])
        count = channel or min(2, described["max_input_channels"])
        with sounddevice.InputStream(rate, round(rate * _BLOCK_SECONDS), device, count, "float32", callback=take):
            while True:
                yield _mono(waiting.get(timeout=_STALLED_SECONDS), rate, channel, downmix)
                if lost:
                    lost.clear()
                    warn("some of the microphone's audio was lost, so later times are early; try --encoder builtin")
    except queue.Empty as error:
        raise FewsoundError("the microphone stopped giving audio") from error
    except (sounddevice.PortAudioError, ValueError) as error:
        at_rate = f" at {sample_rate} Hz" if sample_rate else ""
        raise FewsoundError(
            f"cannot open the microphone{at_rate} ({error}); `python -m sounddevice` lists the devices"
        ) from error


class _Pipe:
    """Hands FFmpeg whatever has arrived, without waiting to fill its buffer, and offers no seeking."""

    def __init__(self, file: BinaryIO) -> None:
        self._read = getattr(file, "read1", file.read)

    def read(self, count: int) -> bytes:
        message = f"standard input has sent nothing for {_STALLED_SECONDS} s; its last sound is judged once more comes"
        alarm = threading.Timer(_STALLED_SECONDS, warn, [message])
        alarm.daemon = True
        alarm.start()
        try:
            return self._read(count)
        finally:
            alarm.cancel()


def _opened(file: BinaryIO, sample_rate: int | None) -> InputContainer:
    options = {
        "probesize": "4096",
        "analyzeduration": "1",
        "max_probe_packets": "1",
        "ignore_length": "1",
        "protocol_whitelist": "none",
    }
    if sample_rate is not None:
        check_sample_rate(sample_rate)
        options |= {"sample_rate": str(sample_rate), "ch_layout": "mono"}
    # Only WAV uses `ignore_length`, and the format is not known until the stream is open.
    with warnings.catch_warnings(action="ignore", category=UnusedOptionWarning):
        return av.open(_Pipe(file), "r", "s16le" if sample_rate else None, container_options=options)


def piped(file: BinaryIO, sample_rate: int | None = None, channel: int | None = None) -> Iterator[Audio]:
    """Blocks from a stream in any format that needs no seeking; given `sample_rate`, raw mono 16-bit samples."""
    downmix, heard = Downmix(), False
    try:
        with _opened(file, sample_rate) as container:
            codecs = [stream.codec_context for stream in container.streams.audio[:1]]
            if any(codec and codec.name == "pcm_f24le" for codec in codecs):  # FFmpeg's wrong guess for S24_LE
                raise FewsoundError("standard input holds 24-bit samples in four bytes; record as S16_LE or S32_LE")
            for packet in container.demux(container.streams.audio[:1]):
                for frame in _decoded(packet):
                    heard = True
                    yield _mono(channels_of(frame), frame.sample_rate, channel, downmix)
    except av.FFmpegError as error:
        if heard:
            warn(f"standard input: the stream broke off ({error.strerror})")
    if not heard:
        raise FewsoundError("standard input holds no audio in a known format; for raw 16-bit samples, give --rate")


def _decoded(packet: "av.Packet[Any]") -> list[av.AudioFrame]:
    try:
        return [frame for frame in packet.decode() if isinstance(frame, av.AudioFrame)]
    except av.FFmpegError:  # one bad packet must not end the listening
        return []

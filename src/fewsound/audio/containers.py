"""Any format that FFmpeg reads, through PyAV, with guards around what it gets wrong."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from fewsound.audio.damage import Damage
from fewsound.audio.samples import BLOCK_SAMPLES
from fewsound.audio.wav import WavExtent
from fewsound.common.errors import FewsoundError

_CODEC_PADDING_SECONDS = 0.2
_SEEK_LEAD_SECONDS = 0.5
_MOST_READ_ERRORS = 1_000


def container_blocks(
    path: Path, wav: WavExtent | None, damage: Damage, seek: float
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays, each with its rate."""
    seconds = 0.0
    with _opened(path, wav) as container:
        for frame in _frames(container, wav, damage, seek):
            seconds += frame.samples / max(frame.sample_rate, 1)
            yield channels_of(frame), frame.sample_rate
        damage.cut_short |= wav is None and _ends_early(container, seek + seconds, path.stat().st_size)


def channels_of(frame: av.AudioFrame) -> np.ndarray:
    return frame.to_ndarray() if frame.format.is_planar else frame.to_ndarray().reshape(frame.samples, -1).T


def packet_seconds(path: Path, wav: WavExtent | None, most: float) -> float:
    seconds = 0.0
    with _opened(path, wav) as container:
        tick = float(container.streams.audio[0].time_base or 0)
        for packet in _packets(container, wav, Damage()):
            if (seconds := seconds + (packet.duration or 0) * tick) > most:
                break
    return seconds


@contextmanager
def _opened(path: Path, wav: WavExtent | None) -> Iterator[InputContainer]:
    options = {"protocol_whitelist": "file"}
    if wav:
        options |= {"max_probe_packets": "1", "probesize": "4096"}
        options["ignore_length"] = "0" if wav.header_is_right else "1"
    try:
        # As a string, a name with a colon would be taken for a URL.
        container = av.open(path, container_options=options)
    except av.FFmpegError as error:
        with path.open("rb") as file:
            is_mp4 = file.read(8)[4:] == b"ftyp"
        cause = (
            "the MP4 index is missing or damaged, as when a recording is interrupted"
            if is_mp4
            else "not audio in any known format, or its header is damaged"
        )
        raise FewsoundError(f"{path}: {cause}") from error
    with container:
        if not container.streams.audio:
            raise FewsoundError(f"{path}: it has no audio track")
        if container.streams.audio[0].codec_context is None:
            raise FewsoundError(f"{path}: its audio is in a codec that cannot be decoded")
        yield container


def _packets(container: InputContainer, wav: WavExtent | None, damage: Damage) -> Iterator["av.Packet[Any]"]:
    stream = container.streams.audio[0]
    for _ in range(_MOST_READ_ERRORS):
        try:
            for packet in container.demux(stream):
                if wav and packet.pos is not None and packet.pos + packet.size > wav.end:
                    if packet.pos < wav.end:
                        yield av.Packet(bytes(packet)[: wav.end - packet.pos])
                    return
                yield packet
            return
        except av.FFmpegError:
            damage.bad_packets += 1


def _frames(container: InputContainer, wav: WavExtent | None, damage: Damage, seek: float) -> Iterator[av.AudioFrame]:
    """Decoded frames gathered into large ones, since work per frame is what makes Python slow."""
    stream = container.streams.audio[0]
    codec, tick = stream.codec_context, float(stream.time_base or 0)
    wanted = (stream.start_time or 0) * tick + seek
    if seek > _SEEK_LEAD_SECONDS:
        with suppress(av.FFmpegError):  # a file that cannot seek is read from its start
            container.seek(round((wanted - _SEEK_LEAD_SECONDS) / tick), stream=stream)
    fifo = av.AudioFifo()
    for packet in _packets(container, wav, damage):
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            damage.bad_packets += 1
            continue
        for frame in frames:
            if seek and frame.pts is not None and frame.pts * tick + frame.samples / frame.sample_rate / 2 < wanted:
                continue
            frame.pts = None
            try:
                fifo.write(frame)
            except ValueError:  # the rate, layout or sample format changed
                yield from fifo.read_many(BLOCK_SAMPLES, partial=True)
                fifo = av.AudioFifo()
                fifo.write(frame)
            if fifo.samples >= BLOCK_SAMPLES:
                yield from fifo.read_many(BLOCK_SAMPLES)
    yield from fifo.read_many(BLOCK_SAMPLES, partial=True)


def _ends_early(container: InputContainer, seconds: float, size: int) -> bool:
    stream = container.streams.audio[0]
    if stream.duration and stream.time_base:
        declared = float(stream.duration * stream.time_base)
    elif container.duration and len(container.streams) == 1:
        declared = container.duration / av.time_base
    else:
        return False
    if container.format.name in ("mp3", "aac", "ac3", "eac3", "amr"):
        # These durations are guessed from the size, unless a header promises more bytes than there are.
        return declared * (stream.codec_context.bit_rate or 0) / 8 > 1.02 * size and seconds < declared
    return seconds < declared - _CODEC_PADDING_SECONDS

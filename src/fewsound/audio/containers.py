"""Any format that FFmpeg reads, through PyAV, with guards around what it gets wrong."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from fewsound.audio.damage import Damage
from fewsound.audio.gaps import (
    COUNTED_CODECS,
    COUNTED_FORMATS,
    LONGEST_FRAME_BYTES,
    Decoded,
    Frames,
    gaps_by_bytes,
    gaps_by_timestamp,
)
from fewsound.audio.riff import WavLayout
from fewsound.audio.samples import BLOCK_SAMPLES
from fewsound.audio.wav import INTEGER, WavFormat
from fewsound.common.errors import FewsoundError, naming_os_errors

_CODEC_PADDING_SECONDS = 0.2
_SEEK_LEAD_SECONDS = 0.5
_MOST_READ_ERRORS = 1_000
_LONGEST_MP3_FRAME_BYTES = 1_441
_MOST_SECONDS_PER_BYTE = 1 / 500  # 4 kbit/s, below the leanest speech codecs


def container_blocks(
    path: Path, wav: WavLayout | None, damage: Damage, seek: float, most: float
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays, each with its rate. Silence stands for what damage has taken."""
    seconds = 0.0
    with _opened(path, wav) as container, naming_os_errors(path), path.open("rb") as file:
        stream, size = container.streams.audio[0], path.stat().st_size
        tick = float(stream.time_base or 0)
        wanted = (stream.start_time or 0) * tick + seek
        if seek > _SEEK_LEAD_SECONDS:
            with suppress(av.FFmpegError):  # a file that cannot seek is read from its start
                container.seek(round((wanted - _SEEK_LEAD_SECONDS) / tick), stream=stream)
        codec_name = stream.codec_context.codec.canonical_name
        by_bytes = container.format.name in COUNTED_FORMATS and codec_name in COUNTED_CODECS
        decoded = _decoded(container, wav, damage, by_bytes)
        if by_bytes:
            frames = gaps_by_bytes(decoded, file, cache(lambda: _stated_pace(path, wav, size)))
        else:
            frames = gaps_by_timestamp(decoded, tick, exact=container.format.name == "flac")
        frames = _from(frames, wanted, tick) if seek else frames
        for block, rate in _gathered(_until(frames, most) if most < math.inf else frames, damage, size):
            seconds += block.shape[1] / max(rate, 1)
            yield block, rate
        damage.cut_short |= wav is None and seconds < most and _ends_early(container, seek + seconds, size)


def channels_of(frame: av.AudioFrame) -> np.ndarray:
    return frame.to_ndarray() if frame.format.is_planar else frame.to_ndarray().reshape(frame.samples, -1).T


def packet_seconds(path: Path, wav: WavLayout | None, most: float) -> float:
    seconds = 0.0
    with _opened(path, wav) as container:
        tick = float(container.streams.audio[0].time_base or 0)
        for packet in _packets(container, wav, Damage()):
            if (seconds := seconds + (packet.duration or 0) * tick) > most:
                break
    return seconds


def tag_text(path: Path) -> str:
    with _opened(path, None) as container:
        return "\n".join([*container.metadata.values(), *container.streams.audio[0].metadata.values()])


def _wav_demuxer(wav: WavLayout) -> tuple[str, dict[str, str]]:
    options = {"max_probe_packets": "1", "probesize": "4096"}
    form = WavFormat.of(wav) if wav.byte_order == "big" else None
    if form and form.coding == INTEGER and form.frame_bytes == 3 * form.channels:
        # FFmpeg takes the samples of a RIFX file for little-endian ones, so it is given them bare.
        layout = {"sample_rate": str(form.sample_rate), "ch_layout": f"{form.channels}C"}
        return "s24be", options | layout | {"skip_initial_bytes": str(wav.start)}
    return "wav", options | {"ignore_length": "0" if wav.header_is_right else "1"}


@contextmanager
def _opened(path: Path, wav: WavLayout | None) -> Iterator[InputContainer]:
    demuxer, options = _wav_demuxer(wav) if wav else (None, {})
    try:
        # As a string, a name with a colon would be taken for a URL.
        container = av.open(path, format=demuxer, container_options=options | {"protocol_whitelist": "file"})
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


def _packets(container: InputContainer, wav: WavLayout | None, damage: Damage) -> Iterator["av.Packet[Any]"]:
    stream = container.streams.audio[0]
    for _ in range(_MOST_READ_ERRORS):
        try:
            for packet in container.demux(stream):
                if wav and packet.pos is not None and packet.pos + packet.size > wav.end:
                    if packet.pos < wav.end:
                        last = av.Packet(bytes(packet)[: wav.end - packet.pos])
                        last.duration = (packet.duration or 0) * last.size // packet.size
                        yield last
                    return
                yield packet
            return
        except av.FFmpegError:
            damage.bad_packets += 1


def _decoded(container: InputContainer, wav: WavLayout | None, damage: Damage, by_bytes: bool) -> Iterator[Decoded]:
    codec, known_damage = container.streams.audio[0].codec_context, 0
    for packet in _packets(container, wav, damage):
        if by_bytes and packet.size > LONGEST_FRAME_BYTES:  # a frame, behind all that the parser passed to find it
            damage.bad_packets += 1
            continue
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            damage.bad_packets += 1
            continue
        for frame in frames:
            yield Decoded(frame, packet if frame is frames[0] else None, damage.bad_packets > known_damage)
            known_damage = damage.bad_packets


def _stated_pace(path: Path, wav: WavLayout | None, size: int) -> float | None:
    """The seconds in each lost byte of an MP3 of variable bit rate, whose header counts its frames."""
    with _opened(path, wav) as container:
        stream = container.streams.audio[0]
        has_header = container.format.name == "mp3" and bool(stream.start_time)
        if not has_header or not stream.duration or not stream.time_base or _ends_early(container, 0, size):
            return None
        ticks, lost_bytes, sizes = stream.duration + (stream.start_time or 0), 0, set()
        for packet in _packets(container, wav, Damage()):
            if packet.size > _LONGEST_MP3_FRAME_BYTES:
                lost_bytes += packet.size
            elif packet.size:
                ticks -= packet.duration or 0
                sizes.add(packet.size)
        varies = len(sizes) > 3  # a constant rate has two sizes, and the end of the file may add one
        return float(ticks * stream.time_base) / lost_bytes if varies and lost_bytes and ticks > 0 else None


def _from(frames: Frames, wanted: float, tick: float) -> Frames:
    for frame, gap in frames:
        late = 0.0 if frame.pts is None else frame.pts * tick - wanted
        early = round(-late * frame.sample_rate)
        if early < frame.samples:
            yield _without_first(frame, early) if early > 0 else frame, min(gap, max(late, 0.0))
            break
    yield from frames


def _without_first(frame: av.AudioFrame, samples: int) -> av.AudioFrame:
    fifo, frame.pts = av.AudioFifo(), None
    fifo.write(frame)
    fifo.read(samples)
    rest = fifo.read()
    assert rest is not None
    return rest


def _until(frames: Frames, seconds: float) -> Frames:
    for frame, gap in frames:
        yield frame, gap
        if (seconds := seconds - gap - frame.samples / max(frame.sample_rate, 1)) < 0:
            return


def _gathered(frames: Frames, damage: Damage, size: int) -> Iterator[tuple[np.ndarray, int]]:
    """Frames in large blocks, since work per frame is what makes Python slow."""

    def emptied(partial: bool) -> Iterator[tuple[np.ndarray, int]]:
        return ((channels_of(block), block.sample_rate) for block in fifo.read_many(BLOCK_SAMPLES, partial))

    fifo = av.AudioFifo()
    for frame, gap in frames:
        if damage.lost_seconds + gap > size * _MOST_SECONDS_PER_BYTE:  # more than the file could have held
            damage.times_lost = True
        elif gap:
            yield from emptied(partial=True)
            damage.lost_seconds += gap
            count, rate = round(gap * frame.sample_rate), frame.sample_rate
            for done in range(0, count, BLOCK_SAMPLES):
                yield np.zeros((frame.layout.nb_channels, min(BLOCK_SAMPLES, count - done)), np.int16), rate
        frame.pts = None
        try:
            fifo.write(frame)
        except ValueError:  # the rate, layout or sample format changed
            yield from emptied(partial=True)
            fifo = av.AudioFifo()
            fifo.write(frame)
        if fifo.samples >= BLOCK_SAMPLES:
            yield from emptied(partial=False)
    yield from emptied(partial=True)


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

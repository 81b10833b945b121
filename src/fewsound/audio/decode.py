"""One file to blocks of mono samples at its own rate, with guards around what PyAV gets wrong."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from fewsound.audio.channels import Downmix
from fewsound.audio.samples import BLOCK_SAMPLES, HIGHEST_RATE, LOWEST_RATE, Audio, silence_invalid, to_float
from fewsound.audio.wav import WavExtent, wav_extent
from fewsound.common.errors import FewsoundError, naming_os_errors, warn

# Playlists make FFmpeg open other files or addresses.
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_CODEC_PADDING_SECONDS = 0.2
_LONGEST_OGG_PAGE = 65_307
_MOST_READ_ERRORS = 1_000
_WAV_PACKET_BYTES = 1 << 18


@dataclass
class _Tally:
    """What a decode has met so far."""

    seconds: float = 0.0
    bad_packets: int = 0
    invalid_samples: int = 0


def decode_file(path: Path, channel: int | None = None) -> Iterator[Audio]:
    """Yield a file's sound in blocks. The rate may change between blocks, as it can in a file."""
    size, wav, unfinished = _inspect(path)
    with _opened(path, wav) as container:
        tally = _Tally()
        yield from _mono_blocks(container, wav, channel, str(path), tally)
        if not tally.seconds:
            cause = "its audio cannot be decoded" if tally.bad_packets else "it holds no samples"
            raise FewsoundError(f"{path}: {cause}")
        if unfinished or (wav is None and _ends_early(container, tally.seconds, size)):
            warn(f"{path}: the file is cut short; using the {tally.seconds:.2f} s that can be read")
        elif tally.bad_packets:
            warn(f"{path}: skipped {tally.bad_packets} damaged part(s); using the other {tally.seconds:.2f} s")
        if tally.invalid_samples:
            warn_of_invalid_samples(str(path), tally.invalid_samples)


def warn_of_invalid_samples(name: str, count: int) -> None:
    warn(f"{name}: {count} samples are not finite or far out of range; they were read as silence")


def _inspect(path: Path) -> tuple[int, WavExtent | None, bool]:
    """A file's size, its extent if it is a WAV, and whether its structure shows that it was cut."""
    with naming_os_errors(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FewsoundError(f"{path}: is not a file")
        if not status.st_size:
            raise FewsoundError(f"{path}: the file is empty (0 bytes)")
        with path.open("rb") as file:
            head = file.read(8)
            if head.startswith(_APPLE_DOUBLE):
                raise FewsoundError(f"{path}: is a macOS sidecar file, not audio")
            if head.startswith(_PLAYLIST_STARTS):
                raise FewsoundError(f"{path}: is a playlist, not audio")
            if head.startswith(b"OggS"):
                file.seek(max(0, status.st_size - _LONGEST_OGG_PAGE))
                return status.st_size, None, _last_ogg_page_is_cut(file.read())
            wav = wav_extent(file, status.st_size)
            return status.st_size, wav, wav is not None and wav.cut_short


def _last_ogg_page_is_cut(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


@contextmanager
def _opened(path: Path, wav: WavExtent | None) -> Iterator[InputContainer]:
    options = {"protocol_whitelist": "file"}
    if wav:
        options |= {"max_probe_packets": "1", "probesize": "4096", "max_size": str(_WAV_PACKET_BYTES)}
        options["ignore_length"] = "0" if wav.header_is_right else "1"
    try:
        # Without the prefix, a name with a colon is taken for a URL.
        container = av.open(f"file:{path}", container_options=options, metadata_errors="ignore")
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


def _packets(container: InputContainer, wav: WavExtent | None, tally: _Tally) -> Iterator["av.Packet[Any]"]:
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
            tally.bad_packets += 1


def _frames(container: InputContainer, wav: WavExtent | None, tally: _Tally) -> Iterator[av.AudioFrame]:
    """Decoded frames gathered into large ones, since work per frame is what makes Python slow."""
    codec = container.streams.audio[0].codec_context
    fifo = av.AudioFifo()
    for packet in _packets(container, wav, tally):
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            tally.bad_packets += 1
            continue
        for frame in frames:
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


def _mono_blocks(
    container: InputContainer, wav: WavExtent | None, channel: int | None, name: str, tally: _Tally
) -> Iterator[Audio]:
    downmix = Downmix()
    for frame in _frames(container, wav, tally):
        rate, count = frame.sample_rate, frame.layout.nb_channels
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise FewsoundError(f"{name}: its rate, {rate} Hz, is not from {LOWEST_RATE} to {HIGHEST_RATE:,} Hz")
        if channel is not None and channel > count:
            raise FewsoundError(f"{name}: has no channel {channel}, only {count}")
        channels = frame.to_ndarray() if frame.format.is_planar else frame.to_ndarray().reshape(-1, count).T
        if channel is not None:
            channels = channels[channel - 1 : channel]
        channels, invalid = silence_invalid(to_float(channels))
        tally.invalid_samples += invalid
        tally.seconds += frame.samples / rate
        yield Audio(downmix(channels), rate)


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

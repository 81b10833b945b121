"""What users pass as audio (paths, folders, `Audio`, lists of them), read as one kind of stream."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fewsound.audio.damage import Damage
from fewsound.audio.decode import decode_file
from fewsound.audio.resample import resample
from fewsound.audio.samples import (
    BLOCK_SAMPLES,
    SAMPLE_RATE,
    Audio,
    check_sample_rate,
    join,
    silence_invalid,
)
from fewsound.audio.scan import scan_folder
from fewsound.common.errors import FewsoundError, check_count
from fewsound.common.files import PathLike, as_path
from fewsound.common.parallel import while_wanted

Source = Path | Audio
AudioLike = PathLike | Audio | Iterable[PathLike | Audio]

_MOST_CHANNELS = 512
_BURST_FILES, _BYTES_PER_FILE = 32, 1 << 18


def source_name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else "<audio>"


def source_bytes(source: Source) -> int:
    if isinstance(source, Audio):
        return source.samples.nbytes
    try:
        return source.stat().st_size
    except (OSError, ValueError):  # reading it will say why
        return 0


def bursts(sources: Iterable[Source], most: int = _BURST_FILES) -> Iterator[list[Source]]:
    """Small groups, to judge together or send to one worker. They follow from the files alone, and so do results."""
    burst, size = list[Source](), 0
    for source in sources:
        burst.append(source)
        size += source_bytes(source)
        if len(burst) >= most or size >= most * _BYTES_PER_FILE:
            yield burst
            burst, size = [], 0
    if burst:
        yield burst


def check_channel(channel: int | None) -> None:
    if channel is not None:
        check_count("channel (the first is 1)", channel, 1, _MOST_CHANNELS)


def find_sources(audio: AudioLike) -> list[Source]:
    """One source per file or `Audio`, in the order given, with folders expanded."""
    if isinstance(audio, Audio):
        return [audio]
    if isinstance(audio, str | os.PathLike):
        path = as_path(audio)
        if not os.path.isdir(path):  # noqa: PTH112 (never raises, so a bad name fails alone, later)
            return [path]
        return list(scan_folder(path))
    holds_numbers = hasattr(audio, "dtype") and getattr(audio.dtype, "kind", "f") not in "UO"
    if not isinstance(audio, Iterable) or isinstance(audio, bytes) or holds_numbers:
        raise FewsoundError(
            f"audio must be a path, a folder, an Audio or a list of them, not {type(audio).__name__}; "
            "wrap samples as fewsound.Audio(samples, sample_rate)"
        )
    return [source for item in audio for source in find_sources(item)]


def require_sources(audio: AudioLike) -> list[Source]:
    """As `find_sources`, but folders without any audio are an error."""
    named = [audio] if isinstance(audio, str | os.PathLike) else audio
    sources = find_sources(named)
    if not sources and isinstance(named, list | tuple) and named:
        raise FewsoundError(f"{', '.join(map(str, named))}: no audio files found")
    return sources


def stream_audio(source: Source, sample_rate: int | None, channel: int | None = None) -> Iterator[Audio]:
    """Yield at least one block, all at `sample_rate`, or at the source's own rate if that is None."""
    blocks = decode_file(source, channel) if isinstance(source, Path) else _split(source)
    return resample(while_wanted(blocks), sample_rate)


def _split(audio: Audio) -> Iterator[Audio]:
    if not len(audio.samples):
        raise FewsoundError(f"{source_name(audio)}: it holds no samples")
    samples, invalid = silence_invalid(audio.samples)
    Damage(invalid_samples=invalid).report(source_name(audio), audio.seconds)
    for start in range(0, len(samples), BLOCK_SAMPLES):
        yield Audio(samples[start : start + BLOCK_SAMPLES], audio.sample_rate)


def load_audio(path: PathLike | Audio, sample_rate: int | None = SAMPLE_RATE, *, channel: int | None = None) -> Audio:
    """Read a whole file as mono float32.

    Args:
        path: Any audio or video file that FFmpeg decodes, or an `Audio` to resample.
        sample_rate: The rate to return; None keeps the file's own.
        channel: One channel to read, counting from 1, in place of the mix of all.
    """
    if sample_rate is not None:
        check_sample_rate(sample_rate)
    check_channel(channel)
    return join(stream_audio(path if isinstance(path, Audio) else as_path(path), sample_rate, channel))

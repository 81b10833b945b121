"""How long a file lasts, and a stretch from the middle of it, without decoding what comes before."""

import math
from pathlib import Path

from fewsound.audio.containers import packet_seconds
from fewsound.audio.decode import decode_file
from fewsound.audio.inspection import inspect_file
from fewsound.audio.resample import resample
from fewsound.audio.samples import Audio, join
from fewsound.audio.sources import Source, source_name, stream_audio
from fewsound.audio.spans import SpanReader
from fewsound.common.errors import silencing_warnings


def seconds_of(path: Path, most: float = math.inf) -> float:
    """From the data, since headers guess and lie. Counting stops once it is past `most`."""
    inspection = inspect_file(path)
    wav, pcm = inspection.wav, inspection.pcm
    if wav and pcm:
        return (wav.end - wav.start) / (pcm.frame_bytes * pcm.sample_rate)
    return packet_seconds(path, wav, most)


def read_span(source: Source, start: float, end: float, channel: int | None = None) -> Audio:
    """To listen to or look at: at the source's own rate, no further than it lasts, and exact to a codec's frame."""
    with silencing_warnings():
        if isinstance(source, Audio):
            return join(SpanReader(stream_audio(source, None), source_name(source)).read(start, end, slack=math.inf))
        blocks = resample(decode_file(source, channel, seek=start), None)
        return join(SpanReader(blocks, str(source)).read(0, end - start, slack=math.inf))

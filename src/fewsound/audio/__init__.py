"""Files and streams to blocks of mono samples, and the log-mel front end."""

from fewsound.audio.samples import SAMPLE_RATE, Audio
from fewsound.audio.sources import AudioLike, Source, find_sources, load_audio, source_name, stream_audio

__all__ = [
    "SAMPLE_RATE",
    "Audio",
    "AudioLike",
    "Source",
    "find_sources",
    "load_audio",
    "source_name",
    "stream_audio",
]

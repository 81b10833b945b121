"""Files and streams to blocks of mono samples, recorders' clocks, and the log-mel front end."""

from fewsound.audio.clock import Clock, recording_clock
from fewsound.audio.name_times import NameTimes
from fewsound.audio.samples import SAMPLE_RATE, Audio
from fewsound.audio.sources import AudioLike, Source, find_sources, load_audio, source_name, stream_audio

__all__ = [
    "SAMPLE_RATE",
    "Audio",
    "AudioLike",
    "Clock",
    "NameTimes",
    "Source",
    "find_sources",
    "load_audio",
    "recording_clock",
    "source_name",
    "stream_audio",
]

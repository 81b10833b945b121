"""Events cut out to be listened to, with what lies around them."""

from pathlib import Path

from fewsound.audio import Audio
from fewsound.audio.decode import decode_file
from fewsound.audio.encode import encode, levelled
from fewsound.audio.recorders import with_guano
from fewsound.audio.resample import resample
from fewsound.audio.samples import join
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.indexing import Recording
from fewsound.indexing.catalogue import Catalogue
from fewsound.model.cutting import safe_name, write_clip

_LEAST_CONTEXT, _MOST_CONTEXT = 0.25, 2.0  # seconds on either side; between these, the event's own length


def cut_with_context(
    catalogue: Catalogue, recording: Recording, start: float, end: float, folder: Path, title: str, channel: int | None
) -> Path:
    """The clip's name is `title`, the site, the recording's name and the event's start."""
    file = catalogue.file_of(recording)
    if not catalogue.has_audio(recording):
        raise FewsoundError(f"{file}: is missing or has changed, so no clip can be cut from it")
    context = min(max(end - start, _LEAST_CONTEXT), _MOST_CONTEXT)
    first = max(0.0, start - context)
    seconds, channel = end + context - first, channel if channel and channel <= recording.channels else None
    with silencing_warnings():  # given when it was indexed
        audio = join(resample(decode_file(file, channel, first, seconds), None))
    audio, clock = Audio(audio.samples[: round(seconds * audio.sample_rate)], audio.sample_rate), recording.clock
    data = with_guano(encode(levelled(audio)), clock.time_at(first) if clock else None, clock.expansion if clock else 1)
    return write_clip(folder, f"{safe_name(f'{title}_{recording.site}_{file.stem}')}_{start:09.3f}", data)

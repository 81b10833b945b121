"""The one record that every kind of corpus becomes."""

import unicodedata
from dataclasses import dataclass
from numbers import Integral

from fewsound.audio import Source, source_name
from fewsound.common.errors import FewsoundError

OTHER = "_other"  # the class of sounds that are none of the classes
UNSURE = "_unsure"  # spans that may or may not be events, and count neither way
_LONGEST_LABEL = 500


@dataclass(frozen=True, slots=True)
class Clip:
    """A labelled file, or a span of one, in seconds. Clips of one `group` share a recording or speaker."""

    source: Source
    label: str
    start: float | None = None
    end: float | None = None
    group: str | None = None
    split: str | None = None
    band: tuple[float, float] | None = None  # Hz
    channel: int | None = None

    @property
    def name(self) -> str:
        return span_name(source_name(self.source), self.start, self.end)


def span_name(path: str, start: float | None, end: float | None) -> str:
    if start is None and end is None:
        return path
    return f"{path} [{start or 0:g} s to {'the end' if end is None else f'{end:g} s'}]"


def spelt_out(name: str) -> str:
    """Valid text, even from a folder's name that is not UTF-8. Different names stay different."""
    return name.encode(errors="backslashreplace").decode()


def clean_label(label: object) -> str:
    """One spelling for text that looks the same: macOS stores accents apart from their letters."""
    text = spelt_out(unicodedata.normalize("NFC", str(label)).strip())
    if not isinstance(label, str | Integral) or not text or len(text) > _LONGEST_LABEL:
        raise FewsoundError(f"a class name must be text of 1 to {_LONGEST_LABEL} characters, not {label!r:.60}")
    return OTHER if text.lower() == OTHER else text

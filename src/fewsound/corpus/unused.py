"""Columns that were not understood, and look as if they matter: each is refused or named in a warning."""

import re
from collections.abc import Collection, Mapping

from fewsound.audio.scan import has_audio_suffix
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.columns import FREQUENCIES, HEADINGS, Column, how_to_name, is_numeric, plain_heading
from fewsound.corpus.labels import UNNAMED, listed
from fewsound.corpus.sheets import Sheet

# These are matched against a heading's words, in lower case with single spaces.
_TIME = re.compile(
    r"\b(t|t ?[0-2]|x ?min|x ?max|from|to|until|pos|position|len|length|dur|s|secs?|seconds?|ms|samples?$)\b"
    r"|time|start|begin|\bend|end\b|stop|onset|offset|duration"
)
_BAND = re.compile(r"\b(lo|hi|f ?[0-2]|f ?(min|max|lo|hi)|top|bottom)\b|freq|hz\b|\blow|\bhigh|\bupper|band")
_LABEL = re.compile(
    r"(label|class|categor(y|ie)|species|annotation|type|\btag|taxon|\bcall|\bsound|syllable)(e?s)?( (id|name|code))?$"
)
_PATH = re.compile(r"\b(file|path|recording|audio|clip)s?( (id|name))?$")
_RATE = re.compile(r"rate|sampling|\bfs\b|\bsr\b")
_NO_CLASS = re.compile(
    r"note|comment|remark|quality|observer|annotator|\b(view|files?|path|date|time|site|status|model|list|dir)\b|indir"
    r"|folder"
)


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading).casefold()))


def _quoted(columns: Collection[Column]) -> str:
    return listed((repr(column.heading) for column in columns), most=8)


class UnusedColumns:
    """`given` holds the roles that the user has settled, of which nothing more is said."""

    def __init__(
        self, sheet: Sheet, used: Mapping[str, Column], given: Collection[str], understood: Collection[int]
    ) -> None:
        self._sheet, self._used, self._given = sheet, used, given
        taken = {*understood, *(column.place for column in used.values())}
        self.columns = [Column(place, name) for place, name in enumerate(sheet.header) if name and place not in taken]
        cells = {column: sheet.filled(column.place) for column in self.columns}
        self._filled = [column for column in self.columns if any(cell != "NA" for cell in cells[column])]
        self._numeric = [column for column in self._filled if is_numeric(cells[column])]

    def _lacks(self, role: str) -> bool:
        return role not in self._given and role not in self._used

    def _like(self, pattern: re.Pattern[str], columns: list[Column]) -> list[Column]:
        words = {column: _words(column.heading) for column in columns}
        return [column for column in columns if pattern.search(words[column]) and not _RATE.search(words[column])]

    def check_times(self, repeats_files: bool) -> None:
        """Rows that name one file again and again are parts of it, so their times must not be passed over."""
        role = "start" if "start" not in self._used else "end"
        if not self._lacks(role) or (role == "end" and "duration" in self._used):
            return
        alike = self._like(_TIME, self._numeric)
        suspects = self._numeric if repeats_files and (alike or role == "start") else alike
        whole = "each row's whole file" if role == "start" else "each file from the start to its very end"
        if repeats_files and (alike or len(suspects) > 1):
            raise FewsoundError(
                f"{self._sheet.path}: names a file in several rows, but has no column known as the {role}. If it is "
                f'among {_quoted(suspects)}, say so with {how_to_name(role)}; "{role}=" takes {whole}'
            )
        if suspects:
            self._tell(suspects, role, f"took {whole}")

    def check_band(self) -> None:
        if lacking := [role for role in FREQUENCIES if self._lacks(role)]:
            half = [self._used["low"]] if "low" in self._used else []
            if alike := half + self._like(_BAND, self._numeric):
                self._tell(alike, lacking[0], "took no band" if "high" in lacking else "took the band from 0 Hz")

    def check_channel(self) -> None:
        alike = [column for column in self._filled if plain_heading(column.heading) == "channel"]
        if alike and self._lacks("channel"):
            self._tell(alike, "channel", "mixed the channels, which count from 1")

    def check_paths(self) -> None:
        """Without a column of paths, every mark is cut from the recording beside the table."""
        if not self._lacks("path"):
            return
        alike = [column for column in self._filled if all(map(has_audio_suffix, self._sheet.filled(column.place)))]
        alike += [c for c in self._like(_PATH, self._filled) if len(set(self._sheet.filled(c.place))) > 1]
        if alike:
            raise FewsoundError(
                f"{self._sheet.path}: has no column of paths under a known heading. If it is {alike[0].heading!r}, "
                f'say so with {how_to_name("path", alike[0].heading)}; "path=" takes the recording beside the table'
            )

    def check_labels(self) -> None:
        if "label" in self._given:
            return
        known = [column for column in self._filled if plain_heading(column.heading) in HEADINGS["label"]]
        alike = list(dict.fromkeys(known + self._like(_LABEL, self._filled)))
        label = self._used.get("label")
        if label and any(cell != "NA" for cell in self._sheet.filled(label.place)):
            if rivals := [column for column in alike if not self._divides_alike(label, column)]:
                self._tell(rivals, "label", f"took the classes from {label.heading!r}")
            return
        texts = [c for c in self._filled if c not in self._numeric and not _NO_CLASS.search(_words(c.heading))]
        if suspects := alike or texts:
            raise FewsoundError(
                f"{self._sheet.path}: has no column of labels under a known heading. If it is among "
                f'{_quoted(suspects)}, say so with {how_to_name("label", suspects[0].heading)}; "label=" puts every '
                f"mark in the class {UNNAMED}"
            )

    def _divides_alike(self, first: Column, second: Column) -> bool:
        """Whether one only renames the other's classes, as a scientific name does a common one."""
        pairs = {(cells[first.place].casefold(), cells[second.place].casefold()) for _, cells in self._sheet.sample}
        return len(pairs) == len({one for one, _ in pairs}) == len({other for _, other in pairs})

    def _tell(self, columns: list[Column], role: str, instead: str) -> None:
        warn(f"{self._sheet.path}: {instead}, and did not use {_quoted(columns)}; {how_to_name(role)} chooses a column")

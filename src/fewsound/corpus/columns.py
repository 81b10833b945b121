"""Which column of a table holds what: by its heading, or as the user says."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from fewsound.common.errors import FewsoundError, check_choice
from fewsound.common.files import PathLike, as_path
from fewsound.corpus.sheets import Record, Sheet, find_sheet, line_error, read_text, unguard_cell

# Each role's headings in order of preference, as `plain_heading` spells them and without a unit.
_SPELLINGS = {
    "path": "path filepath beginpath file filename audio beginfile audiofilename audiofile audiopath soundfiles "
    "soundfile infile fname wav wavfile",
    "label": "label annotation manualid commonname class category species speciescode scientificname eventlabel "
    "scenelabel classname classlabel speciesname labels eventlabels calltype soundtype songtype call type",
    "start": "start starttime begin begintime onset onsettime timestart tstart tmin from",
    "end": "end endtime stop stoptime offset offsettime timeend tend tmax to",
    "duration": "duration deltatime",
    "offset": "fileoffset",
    "low": "low lowfreq lowfrequency freqlow bottomfreq minfreq freqmin minfrequency frequencymin fmin flow",
    "high": "high highfreq highfrequency freqhigh topfreq maxfreq freqmax maxfrequency frequencymax fmax fhigh",
    "channel": "channel",
    "group": "group",
    "split": "split",
}
HEADINGS = {role: spellings.split() for role, spellings in _SPELLINGS.items()}
TIMES, FREQUENCIES = ("start", "end", "duration", "offset"), ("low", "high")
_KNOWN = {heading: (role, rank) for role, headings in HEADINGS.items() for rank, heading in enumerate(headings)}
_UNIT_ENDINGS = "s sec secs seconds ms msec millis milliseconds min mins minutes sample samples frame frames hz khz"
_EVERYDAY_WORDS = ("from", "to", "low", "high", "flow", "tend")  # these head a column of ours only above numbers
_KILOHERTZ = ("bottomfreq", "topfreq")  # warbleR's
_BRACKETED_UNIT = re.compile(r"[(\[]\s*(?:in )?([^\W\d_]+)\.?\s*[)\]]")
_NUMERIC = re.compile(r"[-+]?[\d.,:\s]*\d[.,]?(e[-+]?\d+)?\s*[a-z]{0,7}|na|n/a|nan|null|none|-|#n/a", re.IGNORECASE)


class Table:
    """A table, or a folder, with the columns that its headings do not explain. It serves wherever examples do.

    `Table("marks.csv", label="Art", start="Anfang [ms]", end="Ende [ms]")`

    Args:
        file: The table, a folder of annotation files, or a folder of class folders.
        columns: The heading of any of `path`, `label`, `start`, `end`, `duration`, `offset`, `low`, `high`,
            `channel`, `group` and `split`, with a unit in brackets if it lacks one. None says that there is no such
            column. In a folder of folders, `label`, `group` and `split` take a level, counting from 1.
    """

    def __init__(self, file: PathLike, /, **columns: str | int | None) -> None:
        for role in columns:
            check_choice("column", role, HEADINGS)
        self.file = as_path(file)
        self.columns = {role: "" if heading is None else str(heading).strip() for role, heading in columns.items()}

    def __fspath__(self) -> str:
        return os.fspath(self.file)

    def __repr__(self) -> str:
        return f"Table({str(self.file)!r}{''.join(f', {role}={name!r}' for role, name in self.columns.items())})"


@dataclass(frozen=True)
class Column:
    place: int
    heading: str
    name: str = ""  # as in `HEADINGS`
    unit: str = ""


@dataclass(slots=True)
class Row:
    path: Path
    line: int
    cells: list[str]
    columns: Mapping[str, Column]

    def __getitem__(self, role: str) -> str:
        if role not in self.columns:
            return ""
        cell = self.cells[self.columns[role].place]
        if "\n" in cell:
            raise self.error("a cell runs over several lines; is a quote left open?")
        return unguard_cell(cell)

    def error(self, cause: str) -> FewsoundError:
        return line_error(self.path, self.line, cause)


def rows_of(path: Path, records: Iterable[Record], columns: Mapping[str, Column]) -> Iterator[Row]:
    return (Row(path, line, cells, columns) for line, cells in records)


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"[(\[].*", "", heading)).casefold()


def is_numeric(cells: Collection[str]) -> bool:
    return all(len(cell) < 50 and _NUMERIC.fullmatch(cell) for cell in cells)


def how_to_name(role: str, heading: str = "HEADING") -> str:
    return f'--column "{role}={heading}" (in Python, fewsound.Table)'


def _column(place: int, heading: str) -> Column:
    """`Begin Time (s)`, R's `Begin.Time..s.` and `begin_time_s` are all `begintime`, in `s`."""
    name, unit = plain_heading(heading), _bracketed_unit(heading)
    for ending in () if name in _KNOWN else _UNIT_ENDINGS.split():
        stem = name.removesuffix(ending)
        if stem in _KNOWN and _KNOWN[stem][0] in TIMES + FREQUENCIES:
            name, unit = stem, unit or ending
            break
    return Column(place, heading, name, unit or "khz" * (name in _KILOHERTZ))


def _bracketed_unit(heading: str) -> str:
    match = _BRACKETED_UNIT.search(heading.casefold())
    return match[1] if match else ""


def _named_column(header: list[str], wanted: str) -> Column | None:
    exact = [place for place, heading in enumerate(header) if heading.casefold() == wanted.casefold()]
    alike = [place for place, heading in enumerate(header) if plain_heading(heading) == plain_heading(wanted) != ""]
    if not (places := exact or alike):
        return None
    found = _column(places[0], header[places[0]])
    in_its_name = re.search(r"[\W_](ms|msec|khz|hz|samples?|frames?)\W*$", found.heading.casefold())
    unit = _bracketed_unit(wanted) or found.unit or (in_its_name[1] if in_its_name else "")
    return Column(found.place, found.heading, found.name, unit)


def _candidates(header: list[str], given: Mapping[str, str]) -> dict[str, list[Column]]:
    """For each role, the columns that could fill it, the best heading first."""
    found = {role: [column] for role, wanted in given.items() if wanted and (column := _named_column(header, wanted))}
    taken = {columns[0].place for columns in found.values()}
    columns = [_column(place, heading) for place, heading in enumerate(header) if place not in taken]
    for column in sorted((column for column in columns if column.name in _KNOWN), key=lambda c: _KNOWN[c.name]):
        if (role := _KNOWN[column.name][0]) not in given:
            found.setdefault(role, []).append(column)
    if "duration" in found and "start" not in {*found, *given} and "end" in found and found["end"][0].name == "offset":
        found["start"] = found.pop("end")  # with no onset, an offset is where the sound begins
    return found


def header_score(header: list[str], given: Mapping[str, str]) -> int:
    """How many roles a line names, if they are enough for a table of clips or of marks."""
    roles = _candidates(header, given).keys()
    lists_files = "path" in roles and roles & {"label", "start"}
    marks_spans = "start" in roles and roles & {"end", "duration"}
    return len(roles) if lists_files or marks_spans or (given and roles >= given.keys()) else 0


def choose_columns(sheet: Sheet, given: Mapping[str, str], reserved: Collection[int] = ()) -> dict[str, Column]:
    """Of several columns for a role, the one with most cells filled, and then the one with the best heading."""
    header = ["" if place in reserved else heading for place, heading in enumerate(sheet.header)]
    candidates = _candidates(header, given)
    for role, wanted in given.items():
        if wanted and role not in candidates:
            headings = ", ".join(filter(None, sheet.header))
            raise FewsoundError(f"{sheet.path}: has no column {wanted!r} for the {role}; it has {headings:.300}")
    chosen = {}
    for role, columns in candidates.items():
        fitting = columns if role in given else [column for column in columns if _fits(sheet, role, column)]
        if fitting:
            chosen[role] = max(fitting, key=lambda column: (len(sheet.filled(column.place)), _is_in_seconds(column)))
            _refuse_twins(sheet, role, chosen[role], fitting)
    return chosen


def _fits(sheet: Sheet, role: str, column: Column) -> bool:
    cells = sheet.filled(column.place)
    if role == "channel":
        return all(re.fullmatch(r"[1-9]\d{0,2}([.,]0+)?", cell) for cell in cells)
    if column.name in _EVERYDAY_WORDS and not column.unit:
        return any(is_numeric([cell]) for cell in cells)
    return True


def _is_in_seconds(column: Column) -> bool:
    return not column.unit.startswith(("ms", "milli", "sample", "frame"))


def _refuse_twins(sheet: Sheet, role: str, chosen: Column, columns: list[Column]) -> None:
    for other in columns:
        if other is not chosen and other.name == chosen.name and _is_in_seconds(other) == _is_in_seconds(chosen):
            raise line_error(
                sheet.path,
                sheet.header_line,
                f"two columns, {chosen.heading!r} and {other.heading!r}, are named for the {role}; rename one",
            )


def read_rows(path: Path, headings: Mapping[str, str], required: Collection[str]) -> list[Row]:
    """A table of a fixed form, such as a public corpus's, where each role has one heading."""

    def columns_of(header: list[str]) -> dict[str, Column]:
        return {role: column for role, heading in headings.items() if (column := _named_column(header, heading))}

    sheet = find_sheet(path, read_text(path), lambda header: columns_of(header).keys() >= set(required))
    if sheet is None:
        wanted = " and ".join(headings[role] for role in required)
        raise FewsoundError(f"{path}: found no header with the columns {wanted}")
    return list(rows_of(path, sheet.records(), columns_of(sheet.header)))

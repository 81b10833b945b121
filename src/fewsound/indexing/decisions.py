"""People's verdicts on spans of recordings. They lie in a text file of their own, which is only ever appended to."""

import json
import math
import os
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args

from fewsound.common.errors import FewsoundError, check_choice, naming_os_errors, warn
from fewsound.common.locking import exclusive
from fewsound.corpus.clip import clean_label
from fewsound.indexing.catalogue import Catalogue, Recording

DECISIONS = "decisions.jsonl"
Verdict = Literal["confirmed", "rejected", "relabelled", "marked"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
# Another model draws an event's edges a little differently, but a verdict on a moment says nothing of a long sound.
_SHARE_OF_SHORTER, _SHARE_OF_EVENT = 0.5, 0.25


@dataclass(frozen=True, slots=True)
class Decision:
    """
    Attributes:
        id: By which it is undone.
        path: The recording, under the archive's folder.
        fingerprint: Of the recording's content.
        start: In seconds; None for the whole recording.
        end: Likewise.
        verdict: `confirmed`, `rejected`, `relabelled` or `marked`.
        label: The class that it is or, if rejected, is not. Rejected with no label, it is of no class.
        was: If relabelled, the class that it is not.
        who: The person, if named.
        when: In ISO 8601.
    """

    id: str
    path: str
    fingerprint: str
    start: float | None
    end: float | None
    verdict: Verdict
    label: str | None
    was: str | None
    who: str | None
    when: str

    @classmethod
    def on(
        cls,
        recording: Recording,
        start: float | None,
        end: float | None,
        verdict: Verdict,
        label: str | None,
        was: str | None = None,
        who: str | None = None,
    ) -> "Decision":
        check_choice("verdict", verdict, VERDICTS)
        if label is None and verdict != "rejected":
            raise FewsoundError(f"what is {verdict} needs a label")
        if (was is None) == (verdict == "relabelled"):
            raise FewsoundError("what is relabelled, and nothing else, needs the label that it had, as `was`")
        if start is not None or end is not None:
            if not (isinstance(start, Real) and isinstance(end, Real) and 0 <= float(start) < float(end) < math.inf):
                raise FewsoundError(f"a span needs a start from 0 up and a later end, not {start!r} and {end!r}")
            if start >= recording.seconds:
                raise FewsoundError(
                    f"{recording.path}: lasts {recording.seconds:.2f} s, so nothing starts at {start:g}"
                )
            start, end = round(float(start), 6), round(float(end), 6)
        label, was = (None if name is None else clean_label(name) for name in (label, was))
        return cls("", recording.path, recording.fingerprint, start, end, verdict, label, was, who, "").renewed()

    def renewed(self) -> "Decision":
        """The same verdict, made now. The id begins with a letter, so that no spreadsheet takes it for a number."""
        return replace(self, id=f"d{secrets.token_hex(8)}", when=_now())

    @property
    def affirmed(self) -> str | None:
        """The class that it says the span is."""
        return None if self.verdict == "rejected" else self.label

    def covers(self, start: float, end: float) -> bool:
        if self.start is None or self.end is None:
            return True
        shared = min(self.end, end) - max(self.start, start)
        shorter = min(self.end - self.start, end - start)
        return shared > _SHARE_OF_SHORTER * shorter and shared > _SHARE_OF_EVENT * (end - start)

    def says(self, label: str, start: float, end: float) -> bool | None:
        """Whether that span is an event of that class, if this decides it.

        That a whole recording holds a class does not say where.
        """
        if not self.covers(start, end):
            return None
        if label == self.affirmed:
            return None if self.start is None else True
        return False if label == self.was or (self.verdict == "rejected" and self.label in (None, label)) else None

    def followed(self, catalogue: Catalogue) -> "Decision":
        named = catalogue.by_path.get(self.path)
        if named and named.fingerprint == self.fingerprint:
            return self
        moved = catalogue.by_fingerprint.get(self.fingerprint)
        return replace(self, path=moved.path) if moved else self


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def deciding(decisions: Sequence[Decision], label: str, start: float, end: float) -> Decision | None:
    """Of one recording's decisions, the latest that says whether a span is an event of a class."""
    return next((decision for decision in reversed(decisions) if decision.says(label, start, end) is not None), None)


def affirmations(decisions: Sequence[Decision]) -> list[Decision]:
    """Of one recording's decisions, those that place an event which no later one denies or repeats."""
    return [
        decision
        for decision in decisions
        if decision.affirmed and decision.start is not None and decision.end is not None
        if deciding(decisions, decision.affirmed, decision.start, decision.end) is decision
    ]


class DecisionLog:
    """It needs nothing else of the index, so it can be read when the rest is damaged."""

    def __init__(self, index_folder: Path) -> None:
        self._file = index_folder / DECISIONS

    def append(self, decisions: Sequence[Decision]) -> Sequence[Decision]:
        if decisions:
            self._write(map(asdict, decisions))
        return decisions

    def undo(self, *ids: str) -> None:
        with exclusive(self._file):
            for id in set(ids).difference(decision.id for decision in self.standing()):
                raise FewsoundError(f"{self._file.parent}: has no decision {id!r} that still holds")
            self._write({"undoes": id, "when": _now()} for id in ids)

    def _write(self, entries: Iterable[dict[str, Any]]) -> None:
        text = "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()
        with exclusive(self._file), naming_os_errors(self._file, "write"), self._file.open("a+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            was_cut_short = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * was_cut_short + text)
            file.flush()
            os.fsync(file.fileno())

    def standing(self) -> list[Decision]:
        """Those not undone, oldest first."""
        with naming_os_errors(self._file):
            *lines, last = self._file.read_bytes().split(b"\n") if self._file.exists() else [b""]
        standing: dict[str, Decision] = {}
        for number, line in enumerate([*lines, last], 1):
            try:
                entry = json.loads(line)
                if "undoes" in entry:
                    standing.pop(entry["undoes"], None)
                else:
                    standing[entry["id"]] = Decision(*(entry[item.name] for item in fields(Decision)))
            except (ValueError, TypeError, KeyError):
                if line.strip() and number <= len(lines):  # the last may be being written
                    warn(f"{self._file}: line {number} is damaged, and is left out")
        return list(standing.values())

"""One list of changes for every window, so that undo takes back what it names."""

import secrets
import threading
from dataclasses import dataclass, field

from fewsound.common.errors import FewsoundError
from fewsound.indexing import Decision
from fewsound.web.drafts import Difference

_MOST_KEPT = 1000


@dataclass(eq=False)
class Change:
    """`differences` are the model's. Those that come of an answer are added once the model has learnt from it."""

    name: str
    decided: list[Decision] = field(default_factory=list)
    withdrawn: list[Decision] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    renamed: tuple[str, str] | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def reversed(self) -> "Change":
        differences = [difference.reversed() for difference in reversed(self.differences)]
        return Change(
            self.name, self.withdrawn, self.decided, differences, self.renamed and self.renamed[::-1], self.id
        )


class History:
    def __init__(self) -> None:
        self._stacks: dict[str, list[Change]] = {"undo": [], "redo": []}
        self._lock = threading.Lock()
        self.steps_taken = 0

    def record(self, change: Change) -> None:
        with self._lock:
            self._stacks = {"undo": [*self._stacks["undo"][1 - _MOST_KEPT :], change], "redo": []}

    def latest(self, direction: str) -> Change | None:
        with self._lock:
            return next(reversed(self._stacks[direction]), None)

    def require_latest(self, direction: str, id: str) -> Change:
        change = self.latest(direction)
        if change is None or change.id != id:
            raise FewsoundError(f"another window has changed something since, so look at what {direction} does now")
        return change

    def stepped(self, direction: str, change: Change) -> None:
        """Call it once the change is taken back or made again, so that a failure leaves it where it was."""
        with self._lock:
            self._stacks[direction] = [other for other in self._stacks[direction] if other is not change]
            self._stacks["redo" if direction == "undo" else "undo"].append(change)
            self.steps_taken += 1

    def summary(self) -> dict[str, dict[str, str] | None]:
        latest = {direction: self.latest(direction) for direction in ("undo", "redo")}
        return {way: {"id": change.id, "name": change.name} if change else None for way, change in latest.items()}

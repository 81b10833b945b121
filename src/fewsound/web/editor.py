"""Every change. An answer is acknowledged once it is a decision on disk, and the model learns from it afterwards."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.corpus import OTHER
from fewsound.indexing import Decision
from fewsound.indexing.decisions import DecisionLog
from fewsound.web.background import PATIENCE_SECONDS, explained
from fewsound.web.drafts import Difference, Draft
from fewsound.web.folder import Folder
from fewsound.web.history import Change, History
from fewsound.web.lessons import answers_among, taught
from fewsound.web.model_file import ModelFile, with_kind_chosen_again

_UNLEARNT = "unlearnt_answers"
_Lesson = tuple[Decision, Change]


def title(label: str) -> str:
    return "none of these" if label == OTHER else label


class Editor:
    """
    Attributes:
        renamed: Each former name's class, so that every window can follow.
        trouble: Why the model could not learn from the latest answer, which holds all the same.
    """

    def __init__(self, models: ModelFile, folder: Folder, channel: int | None) -> None:
        self._models, self._folder, self._channel = models, folder, channel
        self.history, self.renamed = History(), dict[str, str]()
        self.trouble: str | None = None
        self._lessons: list[_Lesson] = []
        self._waiting, self._learning_seconds = threading.Condition(), 0.0
        self._learner: threading.Thread | None = None
        self._left_over = set(models.notes.read().get(_UNLEARNT, ()))

    @property
    def is_learning(self) -> bool:
        return bool(self._lessons)

    def answer(self, name: str, decisions: Sequence[Decision], lessons: Sequence[Decision]) -> None:
        """`lessons` are those of the decisions that become examples."""
        change = Change(name, list(decisions))
        if lessons:  # first, so that a server that is stopped now learns from them when it next starts
            self._models.notes.amend(_UNLEARNT, [decision.id for decision in lessons], [])
        self._folder.index.log.append(decisions)
        with self._waiting:
            self.history.record(change)
            self._teach([(decision, change) for decision in lessons])

    def _teach(self, lessons: Sequence[_Lesson]) -> None:
        with self._waiting:
            self._lessons = [*self._lessons, *lessons]
            if self._lessons and self._learner is None:
                self._learner = threading.Thread(target=self._keep_learning, daemon=False)
                self._learner.start()

    def _keep_learning(self) -> None:
        while True:
            try:
                self.catch_up()
            except Exception as failure:  # the notes still list them for the next start
                with self._waiting:
                    self.trouble, self._lessons = explained(failure), []
            with self._waiting:
                if not self._lessons:
                    self._learner = None
                    return

    def wait_briefly(self) -> None:
        """For the model to learn, where it does so quickly."""
        with self._waiting:
            if self._learning_seconds < PATIENCE_SECONDS:
                self._waiting.wait_for(lambda: not self._lessons, PATIENCE_SECONDS)

    def catch_up(self) -> None:
        """Returns once the model has learnt from every answer so far."""
        if not self._lessons:
            return
        with self._models.editing(), silencing_warnings():
            started, lessons = time.monotonic(), self._lessons
            if not lessons:
                return
            self.trouble = None
            self._learn(lessons)
            self._models.notes.amend(_UNLEARNT, [], [decision.id for decision, _ in lessons])
            with self._waiting:
                self._lessons, self._learning_seconds = self._lessons[len(lessons) :], time.monotonic() - started
                self._waiting.notify_all()

    def _learn(self, lessons: Sequence[_Lesson]) -> None:
        """With one save for all, unless one of them cannot be used."""
        drafts = [self._models.draft]
        try:
            for decision, _ in lessons:
                drafts.append(taught(drafts[-1], decision, self._folder.listing, self._channel))
            drafts[-1] = with_kind_chosen_again(drafts[-1])
            self._models.save(drafts[-1])
        except (FewsoundError, LookupError) as failure:
            if len(lessons) == 1:
                self.trouble = f"Your answer is kept, but the model could not learn from it: {failure}"
            else:
                for lesson in lessons:
                    self._learn([lesson])
            return
        for (_, change), before, after in zip(lessons, drafts, drafts[1:], strict=False):
            change.differences.append(Difference.between(before, after))

    def meet_folder(self) -> None:
        """Learn what a stopped server had not, and make decisions of the examples that come from the folder."""
        folder = self._folder
        unlearnt, self._left_over = [each for each in folder.standing() if each.id in self._left_over], set()
        self._teach([(decision, Change("")) for decision in unlearnt])
        if self._models.draft.examples:
            with self._models.editing():
                examples = self._models.draft.examples
                folder.index.log.append(
                    list(answers_among(examples, folder.listing, folder.decisions(), self._channel))
                )

    @contextmanager
    def _editing(self) -> Iterator[Draft]:
        with self._models.editing():
            self.catch_up()
            yield self._models.draft

    def edit(self, change: Change, edit: Callable[[Draft], Draft]) -> None:
        """Save what `edit` makes of the model, and then the change's decisions. `edit` may fill in the change.

        A change that has the id of the latest one is joined to it.
        """
        with self._editing() as before:
            after = edit(before)
            if after is before and not change.decided:
                return
            self._models.save(after)
            change.differences.append(Difference.between(before, after))
            latest = self.history.latest("undo")
            if latest and latest.id == change.id:
                latest.differences += change.differences
                latest.decided += change.decided
            else:
                self.history.record(change)
            self._decide(change)

    def step(self, direction: str, id: str) -> str:
        """Undo or redo the change with this id, which must be next in line. Returns its name."""
        with self._editing() as draft:
            change = self.history.require_latest(direction, id)
            step = change.reversed() if direction == "undo" else change
            if step.renamed and step.renamed[1] in draft.classes:
                raise FewsoundError(f"there is now another class {step.renamed[1]!r}")
            if step.differences:
                for difference in step.differences:
                    draft = difference.applied(draft)
                self._models.save(draft)
            self._decide(step)
            self.history.stepped(direction, change)
            return change.name

    def _decide(self, change: Change) -> None:
        if change.renamed:
            old, new = change.renamed
            self.renamed = {former: new if now == old else now for former, now in self.renamed.items()} | {old: new}
        if self._folder.path and (change.decided or change.withdrawn):
            log = DecisionLog(self._folder.path)
            log.append(change.decided)
            if withdrawn := {each.id for each in change.withdrawn} & {each.id for each in log.standing()}:
                log.undo(*sorted(withdrawn))

    def rename(self, old: str, new: str) -> None:
        change = Change(f"rename {old} to {new}", renamed=(old, new))

        def swapped(label: str | None) -> str | None:
            return new if label == old else label

        def edit(draft: Draft) -> Draft:
            require_class(draft, old)
            if new in draft.classes or new == OTHER:
                raise FewsoundError(f"there is already a class {new!r}")
            # The latest decision wins, so all those on a recording are made again, in their order.
            standing = self._folder.standing()
            touched = {decision.fingerprint for decision in standing if old in (decision.label, decision.was)}
            change.withdrawn = [decision for decision in standing if decision.fingerprint in touched]
            change.decided = [
                replace(each, id=each.renewed().id, label=swapped(each.label), was=swapped(each.was))
                for each in change.withdrawn
            ]
            return draft.renamed(old, new)

        self.edit(change, edit)


def require_class(draft: Draft, label: str) -> None:
    if label not in draft.classes:
        raise LookupError(f"there is no class {label!r}; another window may have changed it")

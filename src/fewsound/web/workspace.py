"""A model and its audio, and the state of both that every screen shows."""

import secrets
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median_low
from typing import Any

from fewsound.audio import NameTimes
from fewsound.audio.sources import check_channel
from fewsound.common.errors import FewsoundError
from fewsound.corpus import OTHER
from fewsound.encoders import SHIPPED
from fewsound.indexing.updating import UpdateOptions
from fewsound.model import Model, load
from fewsound.model.examples import Example
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.scale import check_slowdown
from fewsound.web.drafts import Draft, Listener, example_id
from fewsound.web.editor import Editor
from fewsound.web.findings import Findings
from fewsound.web.folder import Folder
from fewsound.web.history import Change
from fewsound.web.model_file import ModelFile

_MOST_PROBLEMS_SHOWN = 20
_ULTRASONIC_RATE, _ULTRASONIC_SLOWDOWN = 96_000, 8


class Workspace:
    def __init__(
        self,
        model: Path,
        audio: Path | None = None,
        *,
        encoder: str | None = None,
        kind: str | None = None,
        head: str | None = None,
        slowdown: float | None = None,
        channel: int | None = None,
        time_pattern: str | None = None,
        time_zone: str | None = None,
    ) -> None:
        check_channel(channel)
        check_slowdown(slowdown)
        NameTimes(time_pattern, time_zone)
        self.channel, self.models = channel, ModelFile(model, encoder, kind, head)
        self.folder = Folder(audio, self.models, channel, UpdateOptions(time_pattern=time_pattern, time_zone=time_zone))
        self.editor = Editor(self.models, self.folder, channel)
        self.findings = Findings(self.models, self.folder, channel)
        self.folder.on_change = self.editor.meet_folder
        self._run = secrets.token_hex(4)
        self._examples: tuple[object, dict[str, Example]] = None, {}
        if slowdown or (self.models.model and (encoder or kind or head)):
            change = Change("change the settings from the command line")
            self.editor.edit(change, lambda draft: self._with_settings(draft, encoder, kind, head, slowdown))

    def _with_settings(
        self, draft: Draft, encoder: str | None, kind: str | None, head: str | None, slowdown: float | None
    ) -> Draft:
        """The same draft if they are its own, so that starting twice with one command changes nothing."""
        if slowdown and draft.slowdowns.get(EVERY_CLASS) != slowdown:
            draft = replace(draft, slowdowns={EVERY_CLASS: slowdown})
        if (now := self.models.model) and (encoder or kind or head):
            wanted = load(self.models.path, encoder=encoder, kind=kind, head=head)
            if wanted.digest() != now.digest():
                return replace(draft, listener=Listener(wanted.encoder, wanted.head, wanted.pool, wanted.kind_doubt))
        return draft

    def __enter__(self) -> "Workspace":
        self.folder.look_again()
        return self

    def __exit__(self, *_: object) -> None:
        self.folder.stop()
        self.findings.stop()
        self.editor.catch_up()

    def require_model(self) -> Model:
        if (model := self.models.model) is None:
            raise FewsoundError("there is no model yet; add an example first")
        return model

    def example(self, id: str) -> Example:
        examples = self.models.draft.examples
        if self._examples[0] is not examples:
            self._examples = examples, {example_id(example): example for example in examples}
        if (example := self._examples[1].get(id)) is None:
            raise LookupError("there is no such example; another window may have removed it")
        return example

    def usual_slowdown(self, sample_rate: int) -> float:
        """At which to play a sound of no known class."""
        if model := self.models.model:
            return median_low(scale.slowdown for scale in model.scales.values())
        return _ULTRASONIC_SLOWDOWN if sample_rate > _ULTRASONIC_RATE else 1

    def state(self) -> dict[str, Any]:
        models, folder, editor = self.models, self.folder, self.editor
        draft = models.draft
        # Read first, so that whatever changes meanwhile is fetched again.
        version = self._run, models.version, folder.version, self.findings.version, str(folder.decisions_stamp)
        listener, listing, counts = draft.listener, folder.listing, Counter(each.label for each in draft.examples)
        problems = [*filter(None, [folder.error, editor.trouble]), *folder.unreadable.values()]
        return {
            "name": models.path.name,
            "version": "-".join(map(str, version)),
            "kind": listener.encoder.kind if listener.encoder.name in SHIPPED else None,
            "is_choosing_kind": listener.choosing is not None,
            "accuracy": self.findings.accuracy(),
            "classes": self._classes(draft, counts),
            "other_examples": counts[OTHER],
            "renamed": editor.renamed,
            "has_audio": folder.path is not None,
            "files": len(listing.recordings),
            "clips": len(listing.clips),
            "reading": folder.progress,
            "is_learning": editor.is_learning,
            "problems": problems[:_MOST_PROBLEMS_SHOWN],
            "problem_count": len(problems),
            "steps_taken": editor.history.steps_taken,
            **editor.history.summary(),
        }

    def _classes(self, draft: Draft, counts: Counter[str]) -> list[dict[str, Any]]:
        model = self.models.model
        scales = model.scales if model else {}
        limits = dict(zip(model.classes, model.labeller().acceptance.thresholds, strict=True)) if model else {}
        return [
            {
                "label": label,
                "examples": counts[label],
                "scale": str(scales[label]) if label in scales else None,
                "slowdown": scales[label].slowdown if label in scales else None,
                "given_slowdown": draft.slowdowns.get(label, draft.slowdowns.get(EVERY_CLASS)),
                "threshold": float(limits[label]) if label in limits else None,
            }
            for label in sorted(draft.classes)
        ]

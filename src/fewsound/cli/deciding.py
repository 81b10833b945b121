"""`sample`, `decide`, `decisions`, `threshold` and `learn`: people's verdicts, and what follows from them."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import fewsound
from fewsound.cli import options
from fewsound.cli.console import NOTHING_DONE, command_line, counted, exit_status, say, show, show_table
from fewsound.cli.enrolling import open_model
from fewsound.cli.indexing import IndexPath, Output, open_index
from fewsound.cli.results import check_apart, check_not_part_of, open_results
from fewsound.common.errors import FewsoundError

if TYPE_CHECKING:
    from fewsound.survey import Interval, Quality


@options.on_device
def sample(
    model: options.ModelOrExamples,
    index: IndexPath,
    /,
    *,
    output: options.Output,
    count: int = 200,
    clips: Path | None = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Choose detections to check, spread over the scores, from which `threshold` can work.

    Args:
        output: The CSV table to write. Put yes or no in its column `verdict`, and give it to `decide`.
        count: For each class.
        clips: Write each detection into this folder, with some context, named by its line in the table.
    """
    from fewsound import survey
    from fewsound.survey.clips import cut_with_context
    from fewsound.survey.decision_tables import sample_text

    check_apart(output, None, clips)
    survey.sample([], count)  # refuses a bad count first
    opened = open_index(index, overwrite, [model], output)
    opened.check_outside(clips)
    loaded = open_model(model, None, None, None, channel, workers)
    check_not_part_of(loaded, output)
    chosen, files = survey.sample(survey.detections(loaded, opened, channel=channel, workers=workers), count), {}
    for line, each in enumerate(chosen, 2) if clips else ():
        where = Path(clips or ""), f"{line:04d}_{each.label}", channel or loaded.marked_channel
        files[each] = cut_with_context(opened.catalogue, each.recording, each.start, each.end, *where)
    with open_results(output, None, (), overwrite) as results:
        results.write(sample_text(chosen, files))
    show(f"Wrote {counted(len(chosen), 'detection')} to {output}. Put yes or no in its column `verdict`.")
    show(f"Next: {command_line('decide', index, output)}")


def decide(
    index: IndexPath,
    table: Path | None = None,
    /,
    *,
    undo: list[str] | None = None,
    who: str | None = None,
    column: options.Column = None,
) -> None:
    """Add people's decisions to an index, from a CSV or Raven table. They override the model.

    Args:
        table: With `path,start,end,label,verdict`; or annotations, whose marks are events.
        undo: The `id` of a decision that no longer holds. Repeat it for more.
        who: The person, for rows that name none.
    """
    from fewsound.survey import import_decisions

    if table is None and not undo:
        raise FewsoundError("give a table of decisions, or --undo ID")
    opened = fewsound.Index(index)
    for id in undo or ():
        opened.undo(id)
        show(f"Undid {id}.")
    if table:
        added = Counter(each.verdict for each in import_decisions(opened, options.table(table, column), who=who))
        kinds = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(added.items()))
        show(f"Added {counted(added.total(), 'decision')}: {kinds or f'{table} has no new verdict'}.")


def decisions(
    index: IndexPath,
    /,
    *,
    format: Literal["csv", "raven"] | None = None,
    output: Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Export an index's decisions, even if it is damaged.

    Args:
        format: By default CSV or, with `-o` and a `.txt` file, a Raven table.
    """
    from fewsound.survey.decision_tables import decisions_text, format_for

    text = decisions_text(open_index(index, overwrite, [], output), format or (format_for(output) if output else "csv"))
    with open_results(output, None, (), overwrite) as results:
        results.write(text)
    if output:
        say(f"Wrote {output}.")


@options.on_device
def threshold(
    model: Path,
    audio: Path,
    /,
    *,
    precision: float | None = None,
    false_alarms: float | None = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
) -> int:
    """Estimate each class's precision and recall from decisions, or set the model's thresholds to reach a goal.

    Args:
        model: The model file, which keeps the thresholds.
        audio: An index with decisions. For `--false-alarms`, any audio or index that holds none of the classes.
        precision: The share of detections that should be right, such as 0.9.
        false_alarms: How many an hour are allowed, for each class.
    """
    from fewsound import survey
    from fewsound.survey.thresholds import check_precision

    if precision is not None and false_alarms is not None:
        raise FewsoundError("give --precision or --false-alarms, not both")
    loaded = fewsound.load(model)
    if false_alarms is not None:
        chosen = survey.false_alarm_thresholds(loaded, audio, false_alarms, channel=channel, workers=workers)
        show_table(("class", "threshold"), [(label, f"{value:.4f}") for label, value in chosen.items()])
    else:
        if precision is not None:
            check_precision(precision)
        qualities = survey.quality(survey.detections(loaded, audio, channel=channel, workers=workers))
        reaching = {label: each.threshold_for(precision) for label, each in qualities.items()} if precision else {}
        chosen = {label: value for label, value in reaching.items() if value is not None}
        present = dict(zip(loaded.classes, loaded.labeller().acceptance.thresholds.tolist(), strict=True))
        _show_quality(qualities, present | chosen)
        if precision is None:
            return 0
        for label in (label for label in loaded.classes if label not in chosen):
            say(f"{label}: keeps its threshold, since {_obstacle(qualities.get(label), precision)}.", "yellow")
    if not chosen:
        return NOTHING_DONE
    _keep_thresholds(model, chosen)
    return exit_status(len(chosen), len(loaded.classes) - len(chosen))


def _keep_thresholds(model: Path, thresholds: Mapping[str, float]) -> None:
    from fewsound.model import editing

    with editing(model) as edited:
        edited.set_threshold(thresholds)
    show(f"Saved {counted(len(thresholds), 'threshold')} in {model}.")


def _obstacle(quality: "Quality | None", precision: float) -> str:
    from fewsound.survey.thresholds import FEWEST_DECISIONS

    if quality is None:
        return "it has no detections"
    if quality.decided < FEWEST_DECISIONS:
        return (
            f"{quality.decided} of its detections are decided, and {FEWEST_DECISIONS} are needed; run `fewsound sample`"
        )
    return f"none reaches a precision of {precision:.0%}; `fewsound learn` may help"


def _show_quality(qualities: Mapping[str, "Quality"], thresholds: Mapping[str, float]) -> None:
    from fewsound.survey.thresholds import FEWEST_DECISIONS

    def shown(interval: "Interval | None") -> str:
        return f"{interval.value:.0%} ({interval.low:.0%} to {interval.high:.0%})" if interval else "-"

    rows = []
    for label, quality in qualities.items():
        value, is_known = thresholds[label], quality.decided >= FEWEST_DECISIONS
        shares = map(shown, [quality.precision(value), quality.recall(value)] if is_known else [None, None])
        rows.append(
            [label, str(quality.decided), str(quality.right), f"{value:.3f}", str(quality.count(value)), *shares]
        )
    show_table(("class", "decided", "right", "threshold", "detections", "precision", "recall"), rows)


@options.on_device
def learn(model: Path, index: IndexPath, /, *, workers: options.Workers = None) -> None:
    """Improve a model from an index's decisions. A few of each class become examples, not all of them.

    Args:
        model: The model file, which is changed.
    """
    from fewsound.model import editing
    from fewsound.survey import improved

    with editing(model) as edited:
        better, before = improved(edited, index, workers=workers), edited.counts
        edited.set_examples(better.examples, better.learnt.slowdowns)
    added = Counter(better.counts) - Counter(before)
    if not added:
        show(f"{index} has no decision that {model} can learn from.")
        return
    show(f"Added to {model}: {', '.join(f'{count} of {label}' for label, count in added.items())}.")
    show("Its confidences have changed, so set again any threshold that was set for a precision.")

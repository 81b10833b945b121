"""`evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import fewsound
from fewsound.cli import options
from fewsound.cli.console import command_line, counted, exit_status, say, show, show_json, show_table

if TYPE_CHECKING:
    from fewsound.evaluation import Evaluation
    from fewsound.evaluation.detection import DetectionEvaluation

_MOST_CLASSES_SHOWN = 20


@options.on_device
def evaluate(
    corpus: Path,
    /,
    *,
    way: int | None = None,
    shot: int = 5,
    queries: int = 15,
    episodes: int = 1000,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    head: options.Head = None,
    split: str | None = None,
    segment: float | None = None,
    ignore_groups: bool = False,
    seed: int = 0,
    unknown: int = 0,
    mislabeled: float = 0.0,
    model: Path | None = None,
    threshold: options.Threshold = None,
    hybrid_weight: options.HybridWeight = 0.8,
    task: Literal["classify", "detect"] | None = None,
    tolerance: float | None = None,
    alone: bool = False,
    slowdown: options.Slowdown = None,
    report: Path | None = None,
    overwrite: options.Overwrite = False,
    closed_set: options.ClosedSet = False,
    format: options.Report = "table",
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
) -> int:
    """Measure few-shot accuracy on a corpus, or a saved model's accuracy on labelled files; or score detection.

    Args:
        corpus: A folder of class folders, or a table with `path,label`.
        way: Classes in each episode; by default 5, or all where there are fewer.
        shot: Examples of each class.
        queries: The most queries of each class.
        episodes: How many episodes to draw.
        split: A value of the table's `split` column, or `all`. By default `test`, where there is one.
        segment: Cut clips into segments of this many seconds.
        ignore_groups: Let one group give both examples and queries, which flatters the score.
        seed: The same seed gives the same episodes.
        unknown: Also ask about this many classes that were not enrolled, to measure how many are turned away.
        mislabeled: Swap this share of each class's examples with those of other classes.
        task: By default an `events.csv` or annotation files mean `detect`, unless `--way` is given.
        tolerance: Pair detections with events by onsets this many seconds apart at most, in place of by overlap.
        alone: In detection, enrol each class by itself, as DCASE does, and not all together.
        report: Write an HTML report to this file.
        model: Score this saved model on every clip, in place of episodes.
        format: How to print the result.
    """
    settings = {name: value for name, value in locals().items() if name not in ("corpus", "format", "column")}
    settings["threshold"] = options.thresholds(threshold)
    result = fewsound.evaluate(options.table(corpus, column), **settings)
    if format == "json":
        show_json(result.to_dict())
    elif hasattr(result, "f_measure"):
        _show_detection(result)
    else:
        _show(result)
    if report:
        say(f"Wrote {report}. It holds the audio of the worst mistakes.")
    return exit_status(1, result.failed)


def _show_detection(result: "DetectionEvaluation") -> None:
    from fewsound.evaluation.detection import DETECTION_HEADINGS

    show(f"F-measure {result.f_measure:.1f}% (precision {result.precision:.1f}%, recall {result.recall:.1f}%)")
    if len(result.subsets) > 1:
        show(f"DCASE's harmonic mean over {len(result.subsets)} folders: {result.harmonic_f_measure:.1f}%")
    if result.elsewhere:
        show(f"In recordings that gave no example: {result.elsewhere['f_measure']:.1f}%")
    show(f"{result.false_alarms_per_hour:.1f} false alarms an hour, for each class; encoder {result.encoder}")
    show()
    show_table(DETECTION_HEADINGS, result.rows())


def _show(result: "Evaluation") -> None:
    episodes = f"{result.way}-way {result.shot}-shot, {counted(result.episodes or 0, 'episode')}, "
    show(f"Accuracy {result.accuracy:.2f}% ± {result.ci95:.2f} (95% interval)")
    clips = f"{counted(result.clips, 'clip')} of {counted(result.classes, 'class')} (split: {result.split})"
    show(episodes * bool(result.episodes) + clips)
    chosen = ", ".join(f"{kind} {count}×" for kind, count in result.kinds.items())
    kind = f", kind {result.kind}{f' ({chosen})' * (result.kind == 'auto')}" if result.kind else ""
    show(f"Encoder {result.encoder}{kind}, head {result.head}")
    open_set = result.open_set
    show(f"{open_set['accepted']:.1f}% of enrolled sounds are given a label")
    show(f"Calibration error among them, were none turned away: {result.ece:.3f}")
    if open_set["rejected"] is not None:
        show(f"{open_set['rejected']:.1f}% of other sounds are turned away (AUROC {open_set['auroc']:.3f})")
    show()
    worst = sorted(result.class_accuracy.items(), key=lambda item: item[1])
    title = "class" if len(worst) <= _MOST_CLASSES_SHOWN else "hardest classes"
    show_table((title, "right"), [(label, f"{share:.1f}%") for label, share in worst[:_MOST_CLASSES_SHOWN]])
    if result.confusions:
        show()
        mistakes = [(f"{c['label']} taken for {c['taken_for']}", str(c["count"])) for c in result.confusions[:5]]
        show_table(("commonest mistakes", "times"), mistakes)


@options.on_device
def compare(
    examples: Path,
    /,
    *,
    encoder: list[str] | None = None,
    head: list[str] | None = None,
    kind: options.Kind = None,
    slowdown: options.Slowdown = None,
    format: options.Report = "table",
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
) -> None:
    """Rank encoders and heads on your own examples, by leave-one-out accuracy.

    Args:
        examples: A folder of class folders, a table, or annotations.
        encoder: One to try; repeat it for more. By default `whisper-tiny` and `builtin`.
        head: Likewise. By default `prototype`, `neighbours` and `gnn`.
        format: How to print the ranking.
    """
    table = options.table(examples, column)
    ranking = fewsound.compare(
        table, encoder, head, kind=kind or "auto", slowdown=slowdown, channel=channel, workers=workers
    )
    if format == "json":
        show_json([asdict(row) for row in ranking])
        return
    rows = [
        (
            row.encoder,
            row.kind or "-",
            row.head,
            f"{row.accuracy:.1f}% ± {row.ci95:.0f}",
            f"{row.certainty:.3f}",
            f"{row.times_real_time:,.0f}",
        )
        for row in ranking
    ]
    show_table(("encoder", "kind", "head", "accuracy", "certainty", "× real time"), rows)
    show()
    show("Where the intervals overlap, these examples cannot tell the two apart.")
    best = ranking[0]
    chosen = ["--encoder", best.encoder, "--head", best.head, *(f"--column={item}" for item in column or ())]
    show(f"Next: {command_line('enroll', examples, '-o', 'MODEL', *chosen)}")

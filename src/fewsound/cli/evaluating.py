"""`evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import fewsound
from fewsound.cli import options
from fewsound.cli.console import counted, exit_status, show, show_json, show_table

if TYPE_CHECKING:
    from fewsound.evaluation import Evaluation

_MOST_CLASSES_SHOWN = 20


def evaluate(
    corpus: Path,
    /,
    *,
    way: int = 5,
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
    model: Path | None = None,
    closed_set: options.ClosedSet = False,
    format: options.Report = "table",
    channel: options.Channel = None,
    workers: options.Workers = None,
) -> int:
    """Measure few-shot accuracy on a corpus, or a saved model's accuracy on labelled files.

    Args:
        corpus: A folder of class folders, or a table with `path,label`.
        way: Classes in each episode.
        shot: Examples of each class.
        queries: The most queries of each class.
        episodes: How many episodes to draw.
        split: A value of the table's `split` column, or `all`. By default `test`, where there is one.
        segment: Cut clips into segments of this many seconds.
        ignore_groups: Let one group give both examples and queries, which flatters the score.
        seed: The same seed gives the same episodes.
        model: Score this saved model on every clip, in place of episodes.
        format: How to print the result.
    """
    settings = {name: value for name, value in locals().items() if name not in ("corpus", "format")}
    result = fewsound.evaluate(corpus, **settings)
    if format == "json":
        show_json(result.to_dict())
    else:
        _show(result)
    return exit_status(result.clips, result.failed)


def _show(result: "Evaluation") -> None:
    episodes = f"{result.way}-way {result.shot}-shot, {counted(result.episodes or 0, 'episode')}, "
    show(f"Accuracy {result.accuracy:.2f}% ± {result.ci95:.2f} (95% interval)")
    clips = f"{counted(result.clips, 'clip')} of {counted(result.classes, 'class')} (split: {result.split})"
    show(episodes * bool(result.episodes) + clips)
    chosen = ", ".join(f"{kind} {count}×" for kind, count in result.kinds.items())
    kind = f", kind {result.kind}{f' ({chosen})' * (result.kind == 'auto')}" if result.kind else ""
    show(f"Encoder {result.encoder}{kind}, head {result.head}")
    show()
    worst = sorted(result.class_accuracy.items(), key=lambda item: item[1])
    title = "class" if len(worst) <= _MOST_CLASSES_SHOWN else "hardest classes"
    show_table((title, "right"), [(label, f"{share:.1f}%") for label, share in worst[:_MOST_CLASSES_SHOWN]])
    if result.confusions:
        show()
        mistakes = [(f"{c['label']} taken for {c['taken_for']}", str(c["count"])) for c in result.confusions[:5]]
        show_table(("commonest mistakes", "times"), mistakes)

"""One self-contained HTML file that shows where a model goes wrong."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from string import Template

import numpy as np
from matplotlib.figure import Figure

from fewsound.audio import SAMPLE_RATE, Audio, load_audio
from fewsound.audio.encode import encode, levelled
from fewsound.audio.probing import read_span
from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write
from fewsound.corpus import Clip
from fewsound.evaluation import plots
from fewsound.evaluation.detection import DETECTION_HEADINGS, Alarm, DetectionEvaluation
from fewsound.evaluation.results import Evaluation

_MISTAKES, _LISTENING_SECONDS, _MARGIN_SECONDS = 12, 10.0, 0.5


def write_report(path: Path, result: Evaluation, by_shots: Sequence[Evaluation], channel: int | None) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show the names that the plots' font lacks
        figures = "".join(_figures(result, by_shots))
    protocol = (
        f"{result.way}-way {result.shot}-shot, {result.episodes:,} episodes" if result.episodes else "A saved model"
    )
    encoder = f"{result.encoder} ({result.kind})" if result.kind else result.encoder
    summary = f"{protocol} · {result.clips:,} clips of {result.classes} classes · {encoder} · {result.head} head"
    classes = _table(["class", "right"], ([label, f"{share:.1f}%"] for label, share in result.class_accuracy.items()))
    measures = _table(
        ["measure", "pooled", "averaged over classes"],
        (
            [name.replace("_", " "), *("–" if area is None else f"{area:.3f}" for area in areas.values())]
            for name, areas in result.auc.items()
        ),
    )
    mistakes = "".join(_mistakes(result, channel)) or "<p>There were none.</p>"
    _write(
        path,
        summary,
        _headlines(result),
        _template("clips.html", figures=figures, classes=classes, measures=measures, mistakes=mistakes),
    )


def write_detection_report(path: Path, result: DetectionEvaluation) -> None:
    headlines = {"F-measure": result.f_measure, "precision": result.precision, "recall": result.recall}
    cards = [(name, f"{share:.1f}%") for name, share in headlines.items()]
    cards.append(("false alarms an hour, for each class", f"{result.false_alarms_per_hour:.1f}"))
    classes = _table(DETECTION_HEADINGS, result.rows())
    alarms = "".join(map(_alarm, result.worst_alarms))
    summary = f"Detection · {len(result.classes)} classes · {result.encoder} · {result.head} head"
    _write(
        path, summary, cards, _template("events.html", classes=classes, mistakes=alarms or "<p>There were none.</p>")
    )


def _alarm(alarm: Alarm) -> str:
    """With a little of what lies around it, and at the speed at which it was heard, so that a bat can be."""
    event, margin = alarm.event, _MARGIN_SECONDS / alarm.slowdown
    clip = Clip(Path(event.path or ""), event.label, event.start, event.end)
    around = replace(clip, start=max(0, event.start - margin), end=event.end + margin)
    speed = f" · played at {1 / alarm.slowdown:.3g} × its speed" * (alarm.slowdown != 1)
    return (
        f"<li><div>Taken for <b>{escape(event.label)}</b>, with confidence {event.confidence:.2f}</div>"
        f"<small>{escape(Path(clip.name).name)}{speed}</small>{_player(around, alarm.channel, alarm.slowdown)}</li>"
    )


def _template(name: str, **parts: str) -> str:
    return Template((Path(__file__).with_name("templates") / name).read_text("utf-8")).substitute(parts)


def _write(path: Path, summary: str, headlines: Iterable[tuple[str, str]], body: str) -> None:
    cards = "".join(f"<div><b>{value}</b>{name}</div>" for name, value in headlines)
    with atomic_write(path) as file:
        file.write(
            _template("page.html", summary=escape(summary), cards=cards, body=body).encode(errors="backslashreplace")
        )


def _headlines(result: Evaluation) -> Iterator[tuple[str, str]]:
    yield f"accuracy, ± {result.ci95:.1f}", f"{result.accuracy:.1f}%"
    yield "calibration error", f"{result.ece:.3f}"
    yield "of enrolled sounds given a label", f"{result.open_set['accepted']:.1f}%"
    if result.open_set["rejected"] is not None:
        yield "of other sounds turned away", f"{result.open_set['rejected']:.1f}%"


def _figures(result: Evaluation, by_shots: Sequence[Evaluation]) -> Iterator[str]:
    if by_shots:
        yield _panel("Accuracy by shots", "What more examples would bring.", plots.accuracy_by_shots(by_shots))
    yield _panel("Accuracy by class", "The hardest come first.", plots.class_accuracy(result))
    yield _panel("Confusion matrix", "Where each class's queries went, in percent.", plots.confusion_matrix(result))
    yield _panel("Reliability", "On the dotted line, 0.8 is right 80% of the time.", plots.reliability_diagram(result))
    yield _panel(
        "Accuracy against coverage", "What is gained by dropping doubtful answers.", plots.accuracy_by_coverage(result)
    )
    yield _panel(
        "t-SNE", "A sample of the queries, in which wrong answers are over-represented.", plots.tsne(result), "wide"
    )


def _embedded(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _panel(title: str, caption: str, figure: Figure, style: str = "") -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    source = _embedded("image/png", picture.getvalue())
    return f'<section class="{style}"><h2>{title}</h2><p>{caption}</p><img alt="{title}" src="{source}"></section>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _mistakes(result: Evaluation, channel: int | None) -> Iterator[str]:
    """The clips that were most often, and most confidently, wrong."""
    trials = result.trials.closed
    asked = np.bincount(trials.clip)
    badness = np.bincount(trials.clip, ~trials.right * (trials.right_if_known + 1e-6)) / np.maximum(asked, 1)
    for number in np.argsort(-badness, kind="stable")[: min(_MISTAKES, np.count_nonzero(badness))].tolist():
        clip, answers = trials.clips[number], trials.answer[(trials.clip == number) & ~trials.right]
        taken_for = trials.labels[int(np.bincount(answers).argmax())]
        name = Path(clip.name).name
        count = f"wrong {len(answers)} of {asked[number]} times"
        yield (
            f"<li><div><b>{escape(clip.label)}</b> taken for <b>{escape(taken_for)}</b></div>"
            f"<small>{escape(name)} · {count}</small>{_player(clip, channel)}</li>"
        )


def _player(clip: Clip, channel: int | None, slowdown: float = 1) -> str:
    start = clip.start or 0
    try:
        audio = read_span(clip.source, start, min(clip.end or np.inf, start + _LISTENING_SECONDS / slowdown), channel)
    except FewsoundError as error:
        return f"<small>{escape(str(error))}</small>"
    heard = Audio(load_audio(audio, round(SAMPLE_RATE * slowdown)).samples, SAMPLE_RATE)
    sound = encode(levelled(heard), "flac")
    return f'<audio controls preload="metadata" src="{_embedded("audio/flac", sound)}"></audio>'

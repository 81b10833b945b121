"""`evaluate`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fewsound.common.errors import FewsoundError, check_choice, require_extra, warn
from fewsound.common.files import PathLike, as_path, check_writable
from fewsound.corpus import OTHER, Clip, Examples, read_corpus, select_split
from fewsound.corpus.inputs import check_not_input
from fewsound.corpus.reading import marks_events
from fewsound.encoders import Encoder, EncoderLike
from fewsound.encoders.corpus import EmbeddedCorpus, embed_corpus
from fewsound.evaluation.detection import DetectionOptions, covered_spans, evaluate_detection
from fewsound.evaluation.episodic import HeardCorpus, run_episodes, usual_slowdown
from fewsound.evaluation.labelled import run_model
from fewsound.evaluation.metrics import mean_interval, share_interval
from fewsound.evaluation.protocol import Protocol
from fewsound.evaluation.results import Evaluation
from fewsound.evaluation.trials import Trials
from fewsound.heads import Head, HeadLike, open_pair
from fewsound.heads.confidence import HYBRID_WEIGHT, check_hybrid_weight
from fewsound.model import Model, enroll, load
from fewsound.scoring import Acceptance, Threshold, Tuning, threshold_map
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.scale import check_slowdown

_REPORT_SHOTS = (1, 2, 3, 5, 10)
_REPORT_EPISODES = 300


def evaluate(
    corpus: Examples,
    *,
    way: int | None = None,
    shot: int = 5,
    queries: int = 15,
    episodes: int = 1000,
    encoder: EncoderLike | None = None,
    kind: str | None = None,
    head: HeadLike | None = None,
    split: str | None = None,
    segment: float | None = None,
    ignore_groups: bool = False,
    seed: int = 0,
    unknown: int = 0,
    mislabeled: float = 0.0,
    model: Model | PathLike | None = None,
    closed_set: bool = False,
    threshold: Threshold | None = None,
    hybrid_weight: float = HYBRID_WEIGHT,
    task: str | None = None,
    tolerance: float | None = None,
    alone: bool = False,
    slowdown: float | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
    channel: int | None = None,
    workers: int | None = None,
) -> Any:
    """Measure N-way K-shot accuracy on a corpus or, given a `model`, that model's accuracy on it.

    In episodes, accuracy is that of the nearest class. With a model it is that of the labels: an enrolled sound
    turned away is wrong, and any other sound turned away is right. Either way the result is an `Evaluation`.

    On marked recordings (an `events.csv`, or annotation files) it scores detection, and gives a `DetectionEvaluation`.

    Args:
        corpus: A folder of class folders, a `{label: [audio, ...]}` mapping, or a table.
        way: Classes in each episode; by default 5, or all where there are fewer.
        shot: Examples of each class.
        queries: The most queries of each class.
        episodes: How many episodes to draw.
        encoder: As in `enroll`.
        kind: As in `enroll`; `auto`, the default, decides from each episode's examples alone.
        head: As in `enroll`.
        split: A value of the table's `split` column, or `all`. By default `test`, where there is one.
        segment: Cut clips into segments of this many seconds.
        ignore_groups: Let one group give both examples and queries, which flatters the score.
        seed: The same seed gives the same episodes.
        unknown: Also ask about this many classes that were not enrolled, to measure `open_set`.
        mislabeled: Swap this share of each class's examples with those of other classes.
        model: A model or its file, to score on every clip; no episodes are drawn.
        closed_set: Never answer `unknown`.
        threshold: As in `predict`.
        hybrid_weight: The posterior's share in the hybrid confidence.
        task: `classify` or `detect`. By default marked recordings mean `detect`, unless `way` is given.
        tolerance: Pair detections with events by onsets this many seconds apart at most, in place of by overlap.
        alone: In detection, enrol each class by itself, as DCASE does, and not all together.
        slowdown: As in `enroll`. Episodes hear all classes at one speed: by default, the one that suits most.
        report: Write an HTML report to this file.
        overwrite: Replace that file if it exists.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_hybrid_weight(hybrid_weight)
    check_slowdown(slowdown)
    check_choice("task", task or "classify", ("classify", "detect"))
    report_path = None if report is None else _checked_report(report, overwrite, [corpus, model, encoder, head])
    model = _opened(model, encoder, kind, head, slowdown)
    detecting = task == "detect" or (task is None and way is None and marks_events(corpus))
    clips, split = select_split(read_corpus(corpus, unsure=detecting), split)
    if report_path:
        check_not_input(report_path, [model and model.encoder.name, *(clip.source for clip in clips)])
    if detecting:
        _refuse(
            "is for classifying clips, and these are marked recordings; pass --task classify",
            way=way,
            segment=segment,
            unknown=unknown,
            mislabeled=mislabeled,
            closed_set=closed_set,
        )
        options = DetectionOptions(shot, alone, threshold, tolerance, channel, workers)
        enrol = partial(
            enroll, encoder=encoder, kind=kind or "auto", head=head, slowdown=slowdown, channel=channel, workers=workers
        )
        found = evaluate_detection(clips, covered_spans(corpus), model or enrol, split, options)
        if report_path:
            from fewsound.evaluation.report import write_detection_report

            write_detection_report(report_path, found)
        return found
    _refuse("is for detection, and these are scored as clips; pass --task detect", alone=alone, tolerance=tolerance)
    sweep: list[Evaluation] = []
    if model is not None:
        described = embed_corpus(clips, model.scorer.describer, segment, channel, workers)
        trials = run_model(model, described, closed_set, threshold)
        result = _result(trials, model.encoder, model.head, described.failed, split, hybrid_weight)
    else:
        protocol = Protocol(
            _default_way(clips, unknown) if way is None else way,
            shot,
            queries,
            episodes,
            seed,
            ignore_groups,
            unknown,
            mislabeled,
        )
        limit = float(Acceptance.of([EVERY_CLASS], threshold_map(threshold, []), closed_set=closed_set).thresholds[0])
        if segment is None:  # refuse before the slow part
            protocol.sampler(clips)
        opened, chosen = open_pair(encoder, kind or "auto", head)
        tuning = Tuning(slowdown or usual_slowdown(clips, opened, channel))
        bench = Bench(HeardCorpus(clips, opened, segment, channel, workers, tuning), chosen, split, hybrid_weight)
        _warn_of_flattery(bench, clips)
        result = bench.of_episodes(protocol, limit)
        sweep = _by_shots(partial(bench.of_episodes, threshold=limit), protocol, result) if report else []
    if report_path:
        from fewsound.evaluation.report import write_report

        write_report(report_path, result, sweep, channel)
    return result


def _refuse(reason: str, **settings: object) -> None:
    if given := [name for name, value in settings.items() if value]:
        raise FewsoundError(f"{given[0]} {reason}")


def _checked_report(report: PathLike, overwrite: bool, inputs: Sequence[object]) -> Path:
    path = as_path(report)
    check_not_input(path, inputs)
    check_writable(path, overwrite)
    require_extra("report", "matplotlib", "sklearn")
    return path


def _opened(
    model: Model | PathLike | None,
    encoder: EncoderLike | None,
    kind: str | None,
    head: HeadLike | None,
    slowdown: float | None,
) -> Model | None:
    if slowdown and model is not None:
        raise FewsoundError("a model has its own scales; give the slowdown to `enroll`")
    if isinstance(model, Model) and (encoder or kind or head):
        raise FewsoundError("a Model has its own encoder, kind and head; pass its file to change them")
    return model if model is None or isinstance(model, Model) else load(model, encoder=encoder, kind=kind, head=head)


@dataclass(frozen=True)
class Bench:
    """An embedded corpus, on which any number of protocols can be run."""

    heard: HeardCorpus
    head: Head
    split: str
    hybrid_weight: float = HYBRID_WEIGHT

    @property
    def encoder(self) -> Encoder:
        return self.heard.encoder

    @property
    def corpus(self) -> EmbeddedCorpus:
        return self.heard.corpus

    def of_episodes(self, protocol: Protocol, threshold: float = 0.0) -> Evaluation:
        sampler = protocol.sampler(self.corpus.clips)
        trials, kinds = run_episodes(protocol.draw(sampler), self.heard, self.head, sampler.labels, threshold)
        accuracies = trials.closed.episode_accuracies()
        result = _result(trials, self.encoder, self.head, self.corpus.failed, self.split, self.hybrid_weight)
        return replace(
            result,
            accuracy=100 * float(accuracies.mean()),
            ci95=100 * mean_interval(accuracies),
            way=protocol.way,
            shot=protocol.shot,
            episodes=protocol.episodes,
            seed=protocol.seed,
            kinds=kinds,
        )


def _result(trials: Trials, encoder: Encoder, head: Head, failed: int, split: str, hybrid_weight: float) -> Evaluation:
    """With the accuracy of the labels."""
    accuracy = float(trials.labelled_right.mean())
    return Evaluation(
        accuracy=100 * accuracy,
        ci95=100 * share_interval(accuracy, len(trials.right)),
        encoder=encoder.name,
        kind=encoder.kind,
        head=head.name,
        split=split,
        classes=len({clip.label for clip in trials.clips}),
        clips=len(trials.clips),
        failed=failed,
        hybrid_weight=hybrid_weight,
        trials=trials,
    )


def _default_way(clips: Sequence[Clip], unknown: int) -> int:
    classes = len({clip.label for clip in clips} - {OTHER})
    return max(2, min(5, classes - unknown))


def _warn_of_flattery(bench: Bench, clips: Sequence[Clip]) -> None:
    if bench.corpus.silent and bench.corpus.silent[0] in clips:
        warn(f"left out {len(bench.corpus.silent)} silent clip(s), such as {bench.corpus.silent[0].name}")
    for trained in filter(None, [bench.encoder.trained or bench.head.trained]):
        if seen := {clip.label for clip in clips} & set(trained.record["classes"]):
            warn(f"{trained.name} was trained or validated on {len(seen)} of these classes, which flatters the score")


def _by_shots(run: Callable[[Protocol], Evaluation], protocol: Protocol, result: Evaluation) -> list[Evaluation]:
    sweep = [result]
    for shot in sorted(set(_REPORT_SHOTS) - {protocol.shot}):
        try:
            sweep.append(run(replace(protocol, shot=shot, episodes=min(protocol.episodes, _REPORT_EPISODES))))
        except FewsoundError:  # more shots than the corpus allows
            continue
    return sorted(sweep, key=lambda evaluation: evaluation.shot or 0)

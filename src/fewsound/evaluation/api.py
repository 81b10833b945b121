"""`evaluate`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fewsound.common.errors import FewsoundError, check_choice, require_extra, warn
from fewsound.common.files import PathLike, as_path, check_writable
from fewsound.corpus import OTHER, Clip, Examples, read_corpus, select_split
from fewsound.corpus.inputs import check_not_input
from fewsound.corpus.reading import marks_events
from fewsound.encoders import Encoder, EncoderLike
from fewsound.encoders.corpus import EmbeddedCorpus, embed_corpus
from fewsound.evaluation.detection import evaluate_detection
from fewsound.evaluation.episodic import run_episodes, spaces_of
from fewsound.evaluation.labelled import run_model
from fewsound.evaluation.metrics import mean_interval, share_interval
from fewsound.evaluation.protocol import Protocol
from fewsound.evaluation.results import Evaluation
from fewsound.evaluation.trials import Trials
from fewsound.heads import Head, HeadLike, open_pair
from fewsound.heads.confidence import HYBRID_WEIGHT, check_hybrid_weight
from fewsound.heads.rejection import EVERY_CLASS, Threshold, threshold_map, threshold_of
from fewsound.model import Model, load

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
        report: Write an HTML report to this file.
        overwrite: Replace that file if it exists.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_hybrid_weight(hybrid_weight)
    check_choice("task", task or "classify", ("classify", "detect"))
    if isinstance(model, Model) and (encoder or kind or head):
        raise FewsoundError("a Model has its own encoder, kind and head; pass its file to change them")
    if report is not None:
        check_not_input(as_path(report), [corpus, model, encoder, head])
    if model is not None and not isinstance(model, Model):
        model = load(model, encoder=encoder, kind=kind, head=head)
    if task == "detect" or (task is None and way is None and report is None and marks_events(corpus)):
        return evaluate_detection(
            corpus,
            shot=shot,
            model=model,
            encoder=encoder,
            kind=kind,
            threshold=threshold,
            tolerance=tolerance,
            channel=channel,
            workers=workers,
        )
    if report is not None:
        check_writable(as_path(report), overwrite)
        require_extra("report", "matplotlib", "sklearn")
    clips, split = select_split(read_corpus(corpus), split)
    if report is not None:
        check_not_input(as_path(report), [model and model.encoder.name, *(clip.source for clip in clips)])
    embed = partial(embed_corpus, clips, segment=segment, channel=channel, workers=workers)
    sweep: list[Evaluation] = []
    if model is not None:
        bench = Bench(model.encoder, model.head, embed(model.encoder), split, hybrid_weight, workers)
        result = bench.of_model(run_model(model, bench.corpus, closed_set, threshold))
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
        limit = 0 if closed_set else threshold_of(EVERY_CLASS, threshold_map(threshold, []))
        if segment is None:  # refuse before the slow part
            protocol.sampler(clips)
        opened, chosen = open_pair(encoder, kind or "auto", head)
        bench = Bench(opened, chosen, embed(opened), split, hybrid_weight, workers)
        _warn_of_flattery(bench, clips)
        result = bench.of_episodes(protocol, limit)
        sweep = _by_shots(partial(bench.of_episodes, threshold=limit), protocol, result) if report else []
    if report is not None:
        from fewsound.evaluation.report import write_report

        write_report(as_path(report), result, sweep, channel)
    return result


@dataclass(frozen=True)
class Bench:
    """An embedded corpus, on which any number of protocols can be run."""

    encoder: Encoder
    head: Head
    corpus: EmbeddedCorpus
    split: str
    hybrid_weight: float = HYBRID_WEIGHT
    workers: int | None = None

    def of_episodes(self, protocol: Protocol, threshold: float = 0.0) -> Evaluation:
        clips, spaces = self.corpus.clips, spaces_of(self.encoder, self.corpus.vectors, self.corpus.clips)
        sampler = protocol.sampler(clips)
        trials, kinds = run_episodes(
            protocol.draw(sampler), spaces, self.head, sampler.labels, clips, threshold, self.workers
        )
        accuracies = trials.closed.episode_accuracies()
        result = self._result(trials, float(accuracies.mean()), mean_interval(accuracies))
        return replace(
            result, way=protocol.way, shot=protocol.shot, episodes=protocol.episodes, seed=protocol.seed, kinds=kinds
        )

    def of_model(self, trials: Trials) -> Evaluation:
        accuracy = float(np.where(trials.enrolled, trials.right & trials.accepted, ~trials.accepted).mean())
        return self._result(trials, accuracy, share_interval(accuracy, len(trials.right)))

    def _result(self, trials: Trials, accuracy: float, interval: float) -> Evaluation:
        return Evaluation(
            accuracy=100 * accuracy,
            ci95=100 * interval,
            encoder=self.encoder.name,
            kind=self.encoder.kind,
            head=self.head.name,
            split=self.split,
            classes=len({clip.label for clip in trials.clips}),
            clips=len(trials.clips),
            failed=self.corpus.failed,
            hybrid_weight=self.hybrid_weight,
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
    return sorted(sweep, key=lambda own: own.shot or 0)

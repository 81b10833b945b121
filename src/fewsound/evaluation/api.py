"""`evaluate`."""

import numpy as np

from fewsound.common.errors import FewsoundError, check_count, warn
from fewsound.common.files import PathLike
from fewsound.corpus import EpisodeSampler, Examples, read_corpus, select_split
from fewsound.encoders import DEFAULT_ENCODER, Encoder, open_encoder
from fewsound.encoders.corpus import embed_corpus
from fewsound.evaluation.episodic import run_episodes, spaces_of
from fewsound.evaluation.labelled import run_model
from fewsound.evaluation.results import Evaluation, mean_interval, share_interval
from fewsound.heads import DEFAULT_HEAD, Head, load_head
from fewsound.model import Model, load

MOST_EPISODES = 100_000
_MOST_SCORES = 500_000_000


def evaluate(
    corpus: Examples,
    *,
    way: int = 5,
    shot: int = 5,
    queries: int = 15,
    episodes: int = 1000,
    encoder: str | Encoder | None = None,
    kind: str | None = None,
    head: str | Head | None = None,
    split: str | None = None,
    segment: float | None = None,
    ignore_groups: bool = False,
    seed: int = 0,
    model: Model | PathLike | None = None,
    closed_set: bool = False,
    channel: int | None = None,
    workers: int | None = None,
) -> Evaluation:
    """Measure N-way K-shot accuracy on a corpus or, given a `model`, that model's accuracy on it.

    Args:
        corpus: A folder of class folders, a `{label: [audio, ...]}` mapping, or a table.
        way: Classes in each episode.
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
        model: A model or its file, to score on every clip; no episodes are drawn.
        closed_set: With `model`, never answer `unknown`.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    clips, split = select_split(read_corpus(corpus), split)
    if model is not None:
        if not isinstance(model, Model):
            model = load(model, encoder=encoder, kind=kind, head=head)
        elif encoder or kind or head:
            raise FewsoundError("a Model has its own encoder, kind and head; pass its file to change them")
        embedded = embed_corpus(clips, model.encoder, segment, channel, workers)
        trials = run_model(model, embedded, closed_set)
        accuracy = float(trials.right.mean())
        interval = share_interval(accuracy, len(trials.right))
        opened, chosen_head, protocol = model.encoder, model.head, {}
    else:
        _check_protocol(way, shot, queries, episodes, seed)
        chosen_head = load_head(head or DEFAULT_HEAD)
        if segment is None:  # refuse before the slow part
            EpisodeSampler(clips, way, shot, queries, ignore_groups=ignore_groups)
        opened = open_encoder(encoder or DEFAULT_ENCODER, kind or "auto")
        embedded = embed_corpus(clips, opened, segment, channel, workers)
        if embedded.silent:
            warn(f"left out {len(embedded.silent)} silent clip(s), such as {embedded.silent[0].name}")
        sampler = EpisodeSampler(embedded.clips, way, shot, queries, ignore_groups=ignore_groups)
        drawn = sampler.sample(episodes, np.random.default_rng(seed))
        spaces = spaces_of(opened, embedded.vectors)
        trials, kinds = run_episodes(drawn, spaces, chosen_head, sampler.labels, embedded.clips)
        accuracies = trials.episode_accuracies()
        accuracy, interval = float(accuracies.mean()), mean_interval(accuracies)
        protocol = {"way": way, "shot": shot, "episodes": episodes, "seed": seed, "kinds": kinds}
    return Evaluation(
        accuracy=100 * accuracy,
        ci95=100 * interval,
        encoder=opened.name,
        kind=opened.kind,
        head=chosen_head.name,
        split=split,
        classes=len({clip.label for clip in trials.clips}),
        clips=len(trials.clips),
        failed=embedded.failed,
        class_accuracy=trials.class_accuracy(),
        confusions=trials.confusions(),
        trials=trials,
        **protocol,  # type: ignore[arg-type]
    )


def _check_protocol(way: int, shot: int, queries: int, episodes: int, seed: int) -> None:
    check_count("way", way, 2, 10_000)
    check_count("shot", shot, 1, 10_000)
    check_count("queries", queries, 1, 10_000)
    check_count("episodes", episodes, 1, MOST_EPISODES)
    check_count("seed", seed, 0, 2**63 - 1)
    if max(episodes, shot) * way * way * queries > _MOST_SCORES:
        raise FewsoundError(f"these episodes need over {_MOST_SCORES:,} scores; lower --episodes or --queries")

"""Unknown sounds, calibration, unlabelled audio and other recorders, on the test classes.

`python benchmarks/trust.py CORPORA [--encoders E ...] [--sections S ...]`
"""

import numpy as np
from harness import CORPORA, ENCODERS, bench_of, parser_of, print_table, space_of

from fewsound import Audio, load_audio
from fewsound.audio.augment import add_noise, microphone, room
from fewsound.audio.probing import read_span
from fewsound.common.arrays import Floats
from fewsound.corpus import EpisodeSampler
from fewsound.evaluation.api import Bench
from fewsound.evaluation.protocol import Protocol
from fewsound.scoring import Describer
from fewsound.scoring.calibrator import DEFAULT_THRESHOLD
from fewsound.scoring.views import Views

OPEN_SETS = ((5, 5), (5, 1), (1, 5))
WAY, POOL = 5, 50
CHANGES = {
    "unchanged": lambda samples, rng: samples,
    "another microphone": microphone,
    "a room": room,
    "noise 10 dB down": lambda samples, rng: add_noise(samples, rng, 10),
    "8 kHz": lambda samples, rng: load_audio(load_audio(Audio(samples), 8000)).samples,
}


def views_of(bench: Bench, sounds: list[Floats]) -> Views:
    describer = Describer(bench.encoder)
    return describer.views(np.stack([describer.embed_stream([Audio(samples)]) for samples in sounds]))[0]


def open_set_cells(bench: Bench, episodes: int) -> list[str]:
    protocols = [Protocol(way, shot, episodes=episodes, unknown=5) for way, shot in OPEN_SETS]
    results = [bench.of_episodes(protocol, DEFAULT_THRESHOLD) for protocol in protocols]
    shares = ["{accepted:.0f} / {rejected:.0f} ({auroc:.3f})".format(**result.open_set) for result in results]
    return [*shares, noise_rejected(bench, -(-episodes // 10))]


def calibration_cells(bench: Bench, episodes: int) -> list[str]:
    results = [
        bench.of_episodes(Protocol(WAY, shot, episodes=episodes, unknown=5), DEFAULT_THRESHOLD) for shot in (1, 5)
    ]
    return [f"{result.ece:.3f} / {result.open_set['ece']:.3f}" for result in results]


def noise_rejected(bench: Bench, models: int) -> str:
    """White noise and hum of other lengths and strengths than the stock ones."""
    rng, time = np.random.default_rng(1), np.arange(56_000) / 16_000
    hums = [sum(np.sin(2 * np.pi * hz * n * time + n) / n**1.5 for n in range(1, 7)) for hz in (50, 60)]
    noises = [
        rng.normal(0, 0.1, 48_000),
        rng.uniform(-0.5, 0.5, 80_000),
        *(0.2 * hum + rng.normal(0, 1e-4, len(time)) for hum in hums),
    ]
    views, labels = views_of(bench, noises), np.arange(WAY).repeat(5)
    enrolments = EpisodeSampler(bench.corpus.clips, WAY, 5).sample(models, rng).supports
    known = [space_of(bench, examples.ravel(), labels).compare(views).answers().known for examples in enrolments]
    return f"{100 * np.mean(np.less(known, DEFAULT_THRESHOLD)):.0f}"


def pool_gains(bench: Bench, episodes: int) -> list[str]:
    """The change in 1-shot accuracy. A pool never holds the episode's supports or queries."""
    labels, rng = np.array([clip.label for clip in bench.corpus.clips]), np.random.default_rng(0)
    drawn, gains = EpisodeSampler(bench.corpus.clips, WAY, 1, 8).sample(-(-episodes * 3 // 10), rng), []
    for supports, queries in zip(drawn.supports[:, :, 0], drawn.queries, strict=True):
        free = rng.permutation(np.setdiff1d(np.arange(len(labels)), [*supports, *queries.ravel()]))
        is_enrolled = np.isin(labels[free], labels[supports])
        enrolled, other = free[is_enrolled], free[~is_enrolled]
        lopsided = enrolled[np.argsort(labels[enrolled] != labels[supports[0]], kind="stable")]
        cluttered = np.r_[enrolled[: POOL // 5], other[: 4 * POOL // 5]]
        pools = [None, enrolled[:POOL], cluttered, lopsided[: 3 * POOL // 5]]
        asked, truth = bench.heard.bank().queries[queries[queries >= 0]], np.nonzero(queries >= 0)[0]
        spaces = (space_of(bench, supports, np.arange(WAY), pool) for pool in pools)
        right = [(space.compare(asked).probabilities[0].argmax(axis=1) == truth).mean() for space in spaces]
        gains.append(np.subtract(right[1:], right[0]))
    return [f"{100 * gain:+.1f}" for gain in np.mean(gains, axis=0)]


def across_recorders(bench: Bench, episodes: int) -> list[str]:
    """5-shot accuracy with clean supports and changed queries."""
    rng, cells = np.random.default_rng(0), []
    rows = np.arange(0, len(bench.corpus.clips), 1 + len(bench.corpus.clips) // 450)
    clips = [bench.corpus.clips[row] for row in rows]
    sounds = [load_audio(read_span(clip.source, clip.start or 0, clip.end or 60)).samples for clip in clips]
    drawn = EpisodeSampler(clips, WAY, 5).sample(-(-episodes * 3 // 10), rng)
    spaces = [space_of(bench, rows[supports.ravel()], np.arange(WAY).repeat(5)) for supports in drawn.supports]
    for change in CHANGES.values():
        views, right = views_of(bench, [change(samples, rng) for samples in sounds]), []
        for space, queries in zip(spaces, drawn.queries, strict=True):
            best = space.compare(views[queries[queries >= 0]]).probabilities[0].argmax(axis=1)
            right.append((best == np.nonzero(queries >= 0)[0]).mean())
        cells.append(f"{100 * np.mean(right):.0f}")
    return cells


SECTIONS = {
    "unknown": (
        [
            "accepted / rejected (AUROC)",
            *(f"{way}-way {shot}-shot" for way, shot in OPEN_SETS),
            "noise and hum rejected",
        ],
        open_set_cells,
    ),
    "calibration": (["ECE, closed / open", "1-shot", "5-shot"], calibration_cells),
    "pool": (["pool", "of the classes", "80% other sounds", "mostly one class"], pool_gains),
    "recorders": (["queries", *CHANGES], across_recorders),
}


def main() -> None:
    parser = parser_of(__doc__, SECTIONS)
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    parser.add_argument("--only", nargs="+", choices=list(CORPORA), default=list(CORPORA), help="these corpora")
    parser.add_argument("--episodes", type=int, default=1000, help="the slower sections take a share of these")
    arguments = parser.parse_args()
    benches = {
        f"`{encoder}`, {name}": bench_of(arguments.corpora, name, encoder)
        for encoder in arguments.encoders
        for name in arguments.only
    }
    for headings, cells in map(SECTIONS.get, arguments.sections):
        print_table(headings, ([name, *cells(bench, arguments.episodes)] for name, bench in benches.items()))


if __name__ == "__main__":
    main()

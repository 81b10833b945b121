"""Every feature through every interface, beside the peers and beside decoding alone.

`python benchmarks/speed.py CORPORA PEERS_PYTHON [SECTION ...]`. Run it on an idle machine.
"""

import argparse
import compileall
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import FEWSOUND, Run, bench_of, print_table, run
from serving import web_rows
from workload import CLIPS_IN_AN_HOUR, Workload

import fewsound
from fewsound.audio import find_sources, stream_audio
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.evaluation.episodic import episode_accuracies
from fewsound.evaluation.protocol import Protocol
from fewsound.heads import Bank, load_head

PEERS = Path(__file__).with_name("peers")
ENCODERS = ("default",)  # for sounds it is `builtin`
Rows = Iterator[list[str]]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


class Sections:
    """Each method yields a table's headings, then its rows."""

    def __init__(self, corpora: Path, peers_python: Path, folder: Path) -> None:
        self._corpora, self._python, self._work = corpora, peers_python, Workload.write(corpora, folder)
        self._hour = self._work.linked("hour", CLIPS_IN_AN_HOUR)
        self._models = {encoder: folder / f"{encoder}.fewsound" for encoder in ENCODERS}
        for encoder, path in self._models.items():
            fewsound.enroll(self._work.examples, encoder).save(path)

    def _predict(self, encoder: str, audio: Path, *options: object) -> Run:
        return run(*FEWSOUND, "predict", "--format=csv", "--closed-set", self._models[encoder], audio, *options)

    def _beside(self, peer: str, repeats: int) -> Rows:
        script, saved = [self._python, PEERS / f"run_{peer}.py"], self._work.folder / peer
        run(*script, "enroll", self._work.examples, saved)
        commands = {f"`{encoder}`": partial(self._predict, encoder) for encoder in ENCODERS}
        commands[peer] = partial(run, *script, "predict", saved)
        turns = [{name: command(self._hour) for name, command in commands.items()} for _ in range(repeats)]
        hours = {name: min((turn[name] for turn in turns), key=lambda own: own.seconds) for name in commands}
        yield ["whole process", "an hour", f"× {peer}", "right", "peak memory", "one file"]
        for name, hour in hours.items():
            rows = [line.split(",") for line in hour.output.splitlines() if ".wav," in line]
            right = 100 * sum(Path(row[0]).stem[6:] == row[2] for row in rows) / CLIPS_IN_AN_HOUR
            single = min(commands[name](self._work.queries[0]).seconds for _ in range(3))
            ratio = hours[peer].seconds / hour.seconds
            yield [
                name,
                f"{hour.seconds:.2f} s",
                f"{ratio:.2f}",
                f"{right:.1f}%",
                f"{hour.peak_megabytes:.0f} MB",
                f"{single:.2f} s",
            ]

    def yamnet(self) -> Rows:
        return self._beside("yamnet", 5)

    def audiosetfit(self) -> Rows:
        return self._beside("audiosetfit", 1)

    def easyfsl(self) -> Rows:
        bench, path = bench_of(self._corpora, "esc50", "default"), self._work.folder / "vectors.npz"
        clips, vectors = bench.corpus.clips, np.ascontiguousarray(bench.heard.bank().queries.vector)
        np.savez(path, vectors=vectors, labels=np.unique([clip.label for clip in clips], return_inverse=True)[1])

        def ours(protocol: Protocol, head: str) -> None:
            episodes = protocol.draw(protocol.sampler(clips))
            episode_accuracies(episodes, Bank(vectors, bench.encoder.scale), load_head(head), worker_count(None))

        yield [
            "1,000 episodes on stored vectors",
            "easyfsl",
            "`mean` head",
            "`prototype` head",
            "with confidence and rejection",
        ]
        for shot in (1, 5):
            theirs, protocol = (
                float(run(self._python, PEERS / "run_easyfsl.py", path, shot).output.split()[0]),
                Protocol(shot=shot, ignore_groups=True),
            )
            jobs = (
                partial(ours, protocol, "mean"),
                partial(ours, protocol, "prototype"),
                partial(bench.of_episodes, protocol),
            )
            yield [
                f"5-way {shot}-shot",
                f"{theirs:.2f} s",
                *(f"{(own := seconds(job, 5)):.3f} s ({theirs / own:.1f}×)" for job in jobs),
            ]

    def formats(self) -> Rows:
        inputs = {
            "720 × 5 s, WAV 16 kHz": self._hour,
            "3,600 × 1 s, WAV 16 kHz": self._work.converted(".wav", 16_000, 1, 3600),
            **{
                f"720 × 5 s, {own.upper()} 44.1 kHz": self._work.converted(f".{own}", 44_100, 5, 720)
                for own in ("wav", "flac", "mp3")
            },
            "1 × 1 h, WAV 16 kHz": self._work.recording(1),
        }
        models = [fewsound.load(path) for path in self._models.values()]
        yield ["an hour, `predict` in Python", "decoding alone", *(f"`{encoder}`" for encoder in ENCODERS)]
        for name, audio in inputs.items():
            decoded = ordered_map(
                lambda path: sum(1 for _ in stream_audio(path, 16_000)), find_sources(audio), worker_count(None)
            )
            jobs = [partial(list, decoded), *(partial(model.predict, audio) for model in models)]
            yield [name, *(f"{seconds(job):.2f} s" for job in jobs)]

    def scaling(self) -> Rows:
        short = sorted(self._work.converted(".wav", 16_000, 1, 40).iterdir())
        ten, one = list(self._models.values()), [path.with_suffix(".one") for path in self._models.values()]
        for encoder, path in zip(ENCODERS, one, strict=True):
            fewsound.enroll({"first": min(self._work.examples.iterdir())}, encoder, "sounds").save(path)
        inputs = {
            f"`predict`, {count:,} files of 1 s": ("predict", ten, self._work.linked(f"n{count}", count, short))
            for count in (2000, 20_000)
        }
        inputs |= {
            f"`{call}`{note}, one {hours}-hour file": (call, paths, self._work.recording(hours))
            for call, note, paths in (("predict", "", ten), ("detect", " of one class", one))
            for hours in (1, 10)
        }
        inputs["`detect` of ten classes, one 1-hour file"] = "detect", ten, self._work.recording(1)
        yield ["command line", *(f"`{encoder}`" for encoder in ENCODERS)]
        for name, (call, paths, audio) in inputs.items():
            runs = [run(*FEWSOUND, call, model, audio) for model in paths]
            yield [name, *(f"{own.seconds:.1f} s, {own.peak_megabytes:.0f} MB" for own in runs)]
        models = [fewsound.load(path) for path in self._models.values()]
        gains = [
            seconds(partial(m.predict, self._hour, workers=1), 3)
            / seconds(partial(m.predict, self._hour, workers=2), 3)
            for m in models
        ]
        yield ["two cores over one, in Python", *(f"{gain:.2f} ×" for gain in gains)]

    def commands(self) -> Rows:
        work, out, model = self._work, self._work.folder / "out", self._models["default"]
        loud = [
            path
            for path in sorted(work.converted(".wav", 16_000, 1, 40).iterdir())
            if fewsound.load_audio(path).samples.any()
        ]
        yield ["command line, `default`", "time", "peak memory"]
        commands: dict[str, list[object]] = {}
        for count in (2, 100, 1000):
            commands[f"`enroll`, {count:,} classes of two"] = [
                "enroll",
                work.classes(count, loud),
                "-o",
                out / str(count),
                "--kind=sounds",
            ]
            commands[f"`predict`, an hour, {count:,} classes"] = ["predict", out / str(count), self._hour]
        commands |= {
            "`enroll`, 10 classes of five, kind `auto`": ["enroll", work.examples, "-o", out / "ten"],
            "`add`": ["add", out / "ten", "new", work.queries[0]],
            "`info`": ["info", model],
            "`predict --head gnn`, an hour": ["predict", model, self._hour, "--head=gnn"],
            "`embed`, an hour": ["embed", self._hour, "-o", out / "hour.npz"],
            "`evaluate`, esc50": ["evaluate", self._corpora / "esc50"],
            "`evaluate` again, from the cache": ["evaluate", self._corpora / "esc50"],
            "`evaluate --report`": ["evaluate", self._corpora / "esc50", "--report", out / "report.html"],
            "`compare`, 50 examples": ["compare", work.examples],
            "`export`": ["export", model, "-o", out / "model.onnx"],
        }
        for name, words in commands.items():
            own = run(*FEWSOUND, *words, FEWSOUND_CACHE=str(out / "cache"))
            yield [name, f"{own.seconds:.2f} s", f"{own.peak_megabytes:.0f} MB"]
        own = run(*FEWSOUND, "listen", model, "-", stdin=work.recording(0.1))
        yield ["`listen`, 6 minutes from a pipe", f"{own.seconds:.2f} s", f"{own.peak_megabytes:.0f} MB"]

    def ray(self) -> Rows:
        hours = self._work.linked("five-hours", 5 * CLIPS_IN_AN_HOUR)
        yield ["`predict`, `default`", "one file", "five hours"]
        for name, options in (("one process", []), ("`--ray local`", ["--ray=local"])):
            runs = (self._predict("default", audio, *options) for audio in (self._work.queries[0], hours))
            yield [name, *(f"{done.seconds:.1f} s" for done in runs)]

    def web(self) -> Rows:
        yield ["web", "eight clients, a file a request", "ten files a request"]
        for encoder, model in self._models.items():
            yield [f"`{encoder}`", *web_rows(model, sorted(self._hour.iterdir()))]


def main() -> None:
    names = [name for name in vars(Sections) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("sections", nargs="*", default=names, help=", ".join(names))
    arguments = parser.parse_args()
    compileall.compile_dir(Path(fewsound.__file__).parent, quiet=1)  # as installing does, and did for the peers
    with tempfile.TemporaryDirectory() as folder:
        sections = Sections(arguments.corpora, arguments.peers_python, Path(folder))
        for name in arguments.sections:
            rows = getattr(sections, name)()
            print_table(next(rows), rows)


if __name__ == "__main__":
    main()

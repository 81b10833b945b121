"""WAV files to labels beside the peers, whole process: `python benchmarks/speed.py CORPORA PEERS_PYTHON`."""

import argparse
import tempfile
from itertools import cycle, groupby, islice
from pathlib import Path

from harness import FEWSOUND, Run, print_table, run

import fewsound
from fewsound.audio.encode import encode
from fewsound.corpus import read_corpus, select_split

PEERS = Path(__file__).with_name("peers")
CLIPS_IN_AN_HOUR = 720


def write_files(corpora: Path, work: Path, rate: int) -> None:
    """Five examples of each ESC-50 test class, and an hour of their other clips, named after their class."""
    clips, _ = select_split(read_corpus(corpora / "esc50"), "test")
    queries = []
    for label, own in groupby(clips, key=lambda clip: clip.label):
        files = [encode(fewsound.load_audio(clip.source, rate)) for clip in own]
        (work / "examples" / label).mkdir(parents=True)
        for number, data in enumerate(files[:5]):
            (work / "examples" / label / f"{number}.wav").write_bytes(data)
        queries += [(label, data) for data in files[8:]]  # the first eight, fold 1, share recordings
    (work / "hour").mkdir()
    for number, (label, data) in enumerate(islice(cycle(queries), CLIPS_IN_AN_HOUR)):
        (work / "hour" / f"{number:03d}-{label}.wav").write_bytes(data)


def accuracy(result: Run) -> str:
    rows = [line.split(",") for line in result.output.splitlines() if ".wav," in line]
    return f"{100 * sum(Path(row[0]).stem[4:] == row[2] for row in rows) / CLIPS_IN_AN_HOUR:.1f}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--rate", type=int, default=16_000)
    parser.add_argument("--peers", nargs="*", default=["yamnet", "audiosetfit"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_files(arguments.corpora, work, arguments.rate)
        commands = {}
        for encoder in ("whisper-tiny", "builtin"):
            run(*FEWSOUND, "enroll", work / "examples", "-o", work / encoder, "--encoder", encoder)
            commands[f"fewsound `{encoder}`"] = [
                *FEWSOUND,
                "predict",
                "--format=csv",
                "--closed-set",
                work / encoder,
            ]
        for peer in arguments.peers:
            script = [arguments.peers_python, PEERS / f"run_{peer}.py"]
            run(*script, "enroll", work / "examples", work / peer)
            commands[peer] = [*script, "predict", work / peer]

        def best(name: str, audio: Path, repeats: int) -> Run:
            return min((run(*commands[name], audio) for _ in range(repeats)), key=lambda result: result.seconds)

        hours = {name: best(name, work / "hour", 1 if name == "audiosetfit" else 3) for name in commands}
        singles = {name: best(name, min((work / "hour").iterdir()), 3) for name in commands}
    ratios = [f"× {peer}" for peer in arguments.peers]
    print_table(
        ["", "an hour", *ratios, "right", "peak memory", "one file"],
        [
            [
                name,
                f"{hour.seconds:.2f} s",
                *(f"{hours[p].seconds / hour.seconds:.2f}" for p in arguments.peers),
                accuracy(hour),
                f"{hour.peak_megabytes:.0f} MB",
                f"{singles[name].seconds:.2f} s",
            ]
            for name, hour in hours.items()
        ],
    )


if __name__ == "__main__":
    main()

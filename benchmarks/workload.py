"""The files that the speed benchmark works on."""

import os
import wave
from dataclasses import dataclass
from itertools import cycle, groupby, islice
from pathlib import Path

import av
import numpy as np

from fewsound import Audio, load_audio
from fewsound.audio.encode import encode
from fewsound.audio.resample import mono_frame
from fewsound.corpus import read_corpus, select_split

CLIPS_IN_AN_HOUR = 720


def write_coded(path: Path, samples: np.ndarray, rate: int) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream({".mp3": "libmp3lame", ".flac": "flac"}[path.suffix], rate=rate, layout="mono")
        container.mux(stream.encode(mono_frame(samples, rate)) + stream.encode(None))


@dataclass(frozen=True)
class Workload:
    """Five examples of each ESC-50 test class, and their other clips as 16 kHz WAV, named after their class."""

    folder: Path
    queries: list[Path]

    @classmethod
    def write(cls, corpora: Path, folder: Path) -> "Workload":
        queries = []
        for label, own in groupby(select_split(read_corpus(corpora / "esc50"), "test")[0], key=lambda clip: clip.label):
            for number, clip in enumerate(own):
                # The first eight, fold 1, share recordings with each other.
                path = folder / (f"examples/{label}/{number}.wav" if number < 5 else f"queries/{number}-{label}.wav")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(encode(load_audio(clip.source)))
                queries += [path] * (number >= 8)
        return cls(folder, queries)

    @property
    def examples(self) -> Path:
        return self.folder / "examples"

    def linked(self, name: str, count: int, files: list[Path] | None = None) -> Path:
        """A folder of `count` files, each name ending as that of the file it repeats."""
        if not (folder := self.folder / name).exists():
            folder.mkdir()
            for number, path in enumerate(islice(cycle(files or self.queries), count)):
                os.link(path, folder / f"{number:05d}-{path.name.partition('-')[2]}")
        return folder

    def converted(self, suffix: str, rate: int, seconds: int, count: int) -> Path:
        paths = [self.folder / f"{rate}x{seconds}x{path.stem}{suffix}" for path in self.queries[::8]]
        for path, source in zip(paths, self.queries[::8], strict=True):
            samples = load_audio(source, rate).samples[: seconds * rate]
            path.write_bytes(encode(Audio(samples, rate))) if suffix == ".wav" else write_coded(path, samples, rate)
        return self.linked(f"{count}x{seconds}x{rate}{suffix}", count, paths)

    def recording(self, hours: float) -> Path:
        """The queries in a random order, over faint noise."""
        if not (path := self.folder / f"{hours}-hours.wav").exists():
            rng = np.random.default_rng(0)
            clips = [
                encode(Audio(0.5 * load_audio(own).samples + rng.normal(0, 0.002, 80_000)))[44:] for own in self.queries
            ]
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, 16_000, 0, "NONE", ""))
                for number in rng.integers(len(clips), size=round(hours * CLIPS_IN_AN_HOUR)):
                    file.writeframesraw(clips[number])
        return path

    def classes(self, count: int, files: list[Path]) -> Path:
        """Class folders of two examples each. Only their number matters."""
        for number, path in zip(range(2 * count), cycle(files)):
            (folder := self.folder / f"{count}-classes" / f"c{number // 2}").mkdir(parents=True, exist_ok=True)
            os.link(path, folder / f"{number}.wav")
        return folder.parent

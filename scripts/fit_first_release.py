"""Refit the maps between today's vectors and the first release's: `python scripts/fit_first_release.py CORPORA`.

It runs the first release's code, which it takes from this repository's history.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from fit_likeness import other_sounds
from fit_projections import ONE_IN, sources_of
from material import Source, cached, cropped
from notes import synthetic_notes
from open_audio import first_segments, open_sounds
from safetensors.numpy import load, save

from fewsound import show_progress
from fewsound.audio.augment import add_noise
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write
from fewsound.encoders.first_release import map_name
from fewsound.encoders.parts import WEIGHTS
from fewsound.encoders.projected import one_kind
from fewsound.encoders.projection import leading_directions, packed

FIRST_RELEASE = "d626f27"
RANKS = {"builtin": 160, "whisper-tiny": 160, "whisper-base": 80, "whisper-small": 80}
KIND = "sounds"  # the others' features are unchanged
RIDGE = 0.5
_EMBED = """
import sys, numpy, fewsound
name, kind, clips, vectors = sys.argv[1:]
audio = [fewsound.Audio(samples) for samples in numpy.load(clips).values()]
numpy.save(vectors, fewsound.load_encoder(name, kind).embed(audio))
"""


def unpack_release(folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "src"], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def released_vectors(name: str, source: Source, folder: Path) -> Floats:
    def embed() -> Floats:
        clips, vectors = folder / "clips.npz", folder / "vectors.npy"
        np.savez(clips, *map(source.samples, range(len(source))))
        environment = os.environ | {"PYTHONPATH": str(folder / "src")}
        subprocess.run([sys.executable, "-c", _EMBED, name, KIND, clips, vectors], env=environment, check=True)
        return np.load(vectors)

    return cached((FIRST_RELEASE, name, source.name, len(source)), embed)


def in_noise(samples: Floats, rng: np.random.Generator) -> Floats:
    return add_noise(cropped(samples, rng), rng, rng.uniform(-5, 15))


def varied_sources(corpora: Path, one_in: int) -> list[Source]:
    """A map holds only near what it was fitted on, so this goes beyond what the projection saw."""
    further = [
        *other_sounds(corpora)[1:],
        Source("notes", synthetic_notes(300, 1, seed=4)).changed(in_noise),
        Source("sounds", open_sounds(corpora, "sounds")).one_in(3, 2).changed(in_noise),
        Source("insects", first_segments(corpora / "insectset32")),
        Source("words", open_sounds(corpora, "words")).one_in(7),
        Source("voices", open_sounds(corpora, "voices")).one_in(24),
    ]
    return [*sources_of(corpora, KIND, one_in), *(source.one_in(one_in) for source in further)]


def fit(name: str, corpora: Path, folder: Path) -> None:
    encoder, sources = one_kind(name, KIND, "cpu"), varied_sources(corpora, ONE_IN.get(f"{name}.{KIND}", 1))
    current = encoder.projection(np.concatenate([source.features(encoder.parts) for source in sources]))
    earlier = np.concatenate([released_vectors(name, source, folder) for source in sources])
    components = leading_directions(earlier, RANKS[name])[1]
    amounts = earlier @ components.T
    from_current = np.linalg.solve(
        current.T @ current + RIDGE * np.eye(encoder.dimensions, dtype=np.float32), current.T @ amounts
    ).T
    to_current = np.linalg.lstsq(amounts, current)[0]
    explained = float(np.square(current @ from_current.T).sum(axis=1).mean())
    print(f"{name}: the map explains {explained:.2f} of the first release's vectors", flush=True)
    released = load((folder / f"src/fewsound/encoders/weights/{name}.safetensors").read_bytes())
    tensors = packed("components", components) | packed("from_current", from_current) | packed("to_current", to_current)
    tensors |= {"cosines": released[f"{KIND}.cosines"], "unexplained": np.array([1 - explained], np.float32)}
    with atomic_write(WEIGHTS / map_name(name, KIND)) as file:
        file.write(save(tensors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("encoders", nargs="*", default=list(RANKS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        unpack_release(Path(folder))
        for name in arguments.encoders:
            fit(name, arguments.corpora, Path(folder))


if __name__ == "__main__":
    with show_progress():
        main()

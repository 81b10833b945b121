"""Writes `first-release.tar.xz`. Run it with the first release's code: `PYTHONPATH=RELEASE/src python THIS`.

All its audio is synthetic.
"""

import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import fewsound
from fewsound.audio.augment import add_noise
from fewsound.audio.synthetic import SOUNDS, take

ARCHIVE = Path(__file__).resolve().with_name("first-release.tar.xz")
RUNS = {
    "adapter": {"kind": "sounds", "episodes": 24},
    "words-adapter": {"kind": "words", "episodes": 12},
    "graph": {"kind": "sounds", "method": "gnn", "episodes": 30},
}


def noisy_takes(seed, count, decibels=(-4, 8), seconds=None):
    rng = np.random.default_rng(seed)

    def noisy(sound):
        samples = add_noise(take(sound, rng).samples, rng, rng.uniform(*decibels)) / 4
        return fewsound.Audio(samples[: seconds and round(seconds * 16_000)].astype(np.float32))

    return {sound: [noisy(sound) for _ in range(count)] for sound in SOUNDS}


def flat(takes):
    return [audio for clips in takes.values() for audio in clips]


def write():
    for name, settings in RUNS.items():
        result = fewsound.train(noisy_takes(1, 10, (-16, 0)), name, encoder="builtin", validate_every=6, **settings)
        print(result)  # noqa: T201
        for unread in ("weights.safetensors", "curves.png"):
            Path(name, unread).unlink()
    examples, pool = noisy_takes(2, 1, seconds=0.8), flat(noisy_takes(3, 5))
    for name, options in {
        "unlabelled": {"encoder": "builtin", "kind": "sounds", "unlabeled": pool},
        "adapted": {"encoder": "adapter", "unlabeled": pool},
        "graph": {"head": "graph"},
        "whisper": {"encoder": "whisper-tiny", "kind": "sounds"},
    }.items():
        fewsound.enroll(examples, **options).save(f"{name}.fewsound")
    np.savez(
        "vectors.npz", **{name: fewsound.embed(flat(examples), name).vectors for name in RUNS if "adapter" in name}
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "w:xz") as archive:
        os.chdir(folder)
        write()
        for path in sorted(Path().iterdir()):
            archive.add(path)

"""Writes the models beside it. Run it with the first release's code: `PYTHONPATH=RELEASE/src python THIS`."""

from pathlib import Path

import numpy as np

import fewsound
from fewsound.audio.synthetic import take

SOUNDS = ("bell", "knock", "siren")


def clips(seed, count, rate=16_000):
    rng = np.random.default_rng(seed)
    return {sound: [fewsound.Audio(take(sound, rng).samples[:6000], rate) for _ in range(count)] for sound in SOUNDS}


def pool():
    return [clip for part in clips(1, 3).values() for clip in part]


if __name__ == "__main__":
    folder = Path(__file__).parent
    for kind in ("sounds", "words"):
        fewsound.enroll(clips(0, 1), "builtin", kind, unlabeled=pool(), threshold={"bell": 1}).save(
            folder / f"{kind}.fewsound"
        )
    fewsound.enroll(clips(0, 1, 160_000), "builtin", "sounds", slowdown=10).save(folder / "slowed.fewsound")

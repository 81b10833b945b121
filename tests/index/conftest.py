import shutil

import numpy as np
import pytest

import fewsound
from fewsound.audio.encode import encode
from fewsound.audio.synthetic import take

SECONDS, RATE = 100, 16_000
# Each recording's sounds, by their start. The last of `north` runs over midnight.
PLAN = {
    "north/20240501_040000.flac": {10: "bell", 47: "knock", 80: "bell"},
    "north/20240502_235900.flac": {30: "bell", 75: "bell", 90: "siren"},
    "south/deep/20240501_050000.flac": {55: "knock", 20: "steam"},
    "south/deep/20240504_050000.flac": {},
}


def write_recording(path, sounds, seed, seconds=SECONDS):
    rng = np.random.default_rng(seed)
    samples = 0.003 * rng.standard_normal(seconds * RATE)
    for start, sound in sounds.items():
        added = take(sound, rng).samples
        samples[start * RATE :][: len(added)] += added
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(fewsound.Audio(samples), path.suffix[1:]))
    return path


@pytest.fixture(scope="session")
def record():
    return write_recording


@pytest.fixture(scope="session")
def pristine(tmp_path_factory, demo):
    folder = tmp_path_factory.mktemp("survey")
    for seed, (name, sounds) in enumerate(PLAN.items()):
        write_recording(folder / "archive" / name, sounds, seed)
    examples = {sound: demo / "examples" / sound for sound in ("bell", "knock")}
    model = fewsound.enroll(examples, encoder="builtin", kind="sounds", slowdown=1)
    model.save(folder / "m.fewsound")
    model.detect(fewsound.index(folder / "archive", folder / "a.index"))
    return folder


@pytest.fixture
def here(pristine, tmp_path, monkeypatch):
    """The working folder, with `archive`, its `a.index`, and `m.fewsound`, a model of bells and knocks."""
    folder = shutil.copytree(pristine, tmp_path / "survey")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def ix(here):
    return fewsound.Index("a.index")


@pytest.fixture(scope="session")
def finder(pristine):
    """Do not change it."""
    return fewsound.load(pristine / "m.fewsound")

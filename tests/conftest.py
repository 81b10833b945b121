import os

# Test processes run side by side, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pytest
from helpers import SHARED, write_wav
from hypothesis import settings

import fewsound
from fewsound.audio.augment import add_noise
from fewsound.audio.synthetic import SOUNDS, scene, take, write_demo_sounds

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEWSOUND_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder with `examples/<sound>/` and `recordings/<sound>-<n>.wav`. Do not change it."""
    folder = tmp_path_factory.mktemp("demo")
    write_demo_sounds(folder)
    return folder


@pytest.fixture
def model(demo):
    return fewsound.enroll(demo / "examples", encoder="builtin", kind="sounds")


@pytest.fixture(scope="session")
def whisper():
    """That encoder's name, once its weights are at hand."""
    try:
        return fewsound.load_encoder("whisper-tiny").name
    except fewsound.FewsoundError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("needs the whisper-tiny weights")


@pytest.fixture(params=["builtin", "whisper-tiny"])
def encoder_name(request):
    return request.getfixturevalue("whisper") if request.param == "whisper-tiny" else request.param


@pytest.fixture
def cli(capsys):
    """Runs a command, returning its status, standard output and standard error."""
    from fewsound.cli import main

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Six classes of ten takes, noisy enough that an untrained network errs."""
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(1)
    for sound in SOUNDS:
        for number in range(10):
            write_wav(
                folder / sound / f"{number}.wav", add_noise(take(sound, rng).samples, rng, rng.uniform(-8, 4)) / 4
            )
    return folder


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    """A minute of birds and sirens among knocks, as `night.wav`, with every event in `events.csv`."""
    folder = tmp_path_factory.mktemp("night")
    audio, events = scene(["bird", "knock", "siren"] * 8, np.random.default_rng(2))
    write_wav(folder / "night.wav", audio)
    rows = "".join(f"night.wav,{start:.3f},{end:.3f},{sound}\n" for start, end, sound in events if sound != "knock")
    (folder / "events.csv").write_text(f"path,start,end,label\n{rows}")
    return folder

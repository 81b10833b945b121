import numpy as np
import pytest
from helpers import SHARED
from hypothesis import settings

import fewsound
from fewsound.audio.synthetic import write_demo_sounds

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
    """The default encoder's name, once its weights are at hand."""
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

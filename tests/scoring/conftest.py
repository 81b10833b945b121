import numpy as np
import pytest
from finding import of

import fewsound
from fewsound.audio.synthetic import take
from fewsound.corpus import read_corpus


@pytest.fixture(scope="session")
def birds(night):
    """From the night's first five birds. Do not change it."""
    return fewsound.enroll(of("bird", read_corpus(night))[:5], "builtin")


@pytest.fixture(scope="session")
def three():
    """From clips. Do not change it."""
    rng = np.random.default_rng(5)
    return fewsound.enroll(
        {sound: [take(sound, rng) for _ in range(5)] for sound in ("bell", "bird", "siren")}, "builtin"
    )

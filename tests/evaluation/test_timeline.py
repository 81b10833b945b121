import numpy as np
import pytest
from helpers import tone

from fewsound import Audio
from fewsound.audio.overview import overview

figures = pytest.importorskip("matplotlib.figure")


@pytest.mark.parametrize("rate", [1000, 4000, 16_000, 384_000])
def test_a_tone_is_drawn_at_the_tick_that_names_it(rate):
    from fewsound.evaluation.timeline import _mark_frequencies

    axes = figures.Figure().subplots()
    _mark_frequencies(axes, overview([Audio(tone(1, 100, rate), rate)], 10).band_hz)
    unit = {"Hz": 1, "kHz": 1000}[axes.get_ylabel()]
    assert len(axes.get_yticks()) >= 3
    for place, label in zip(axes.get_yticks(), axes.get_yticklabels(), strict=True):
        picture = overview([Audio(tone(1, unit * float(label.get_text()), rate), rate)], 10).picture
        assert np.argmax(picture[:, 0]) + 0.5 == pytest.approx(place, abs=2)

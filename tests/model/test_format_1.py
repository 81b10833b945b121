"""Models that the first release wrote: see `stored/write_format_1.py`."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewsound
from fewsound import FewsoundWarning
from fewsound.model.pool import Pool

STORED = Path(__file__).with_name("stored")
WRITER = runpy.run_path(str(STORED / "write_format_1.py"))


def opened(name):
    with pytest.warns(FewsoundWarning, match="rebuilt in memory"):
        return fewsound.load(STORED / f"{name}.fewsound")


def queries(rate=16_000):
    return [clip for (clip,) in WRITER["clips"](2, 1, rate).values()]


def log_odds(model):
    logs = np.log([list(prediction.scores.values()) for prediction in model.predict(queries())])
    return (logs - logs.mean(axis=1, keepdims=True)).ravel()


@pytest.mark.parametrize("kind", ["sounds", "words"])
def test_it_opens_with_its_thresholds_and_the_effect_of_its_unlabelled_audio(kind, tmp_path):
    model = opened(kind)
    assert (model.kind, model.thresholds) == (kind, {"bell": 1})
    assert [prediction.best for prediction in model.predict(queries())] == model.classes
    afresh = fewsound.enroll(WRITER["clips"](0, 1), "builtin", kind, unlabeled=WRITER["pool"]())
    plain = log_odds(model.with_pool(Pool()))
    assert np.corrcoef(log_odds(model) - plain, log_odds(afresh) - plain)[0, 1] > 0.7
    model.save(tmp_path / "m.fewsound")
    assert fewsound.load(tmp_path / "m.fewsound").predict(queries()) == model.predict(queries())


def test_its_slowdown_is_kept():
    model = opened("slowed")
    assert {scale.slowdown for scale in model.scales.values()} == {10}
    assert [prediction.best for prediction in model.predict(queries(160_000))] == model.classes


def test_it_is_rewritten_only_by_an_edit(cli, tmp_path):
    path = Path(shutil.copy(STORED / "words.fewsound", tmp_path))
    assert "knock" in cli("info", path)[1] and path.read_bytes() == (STORED / "words.fewsound").read_bytes()
    assert cli("remove", path, "knock")[0] == 0
    model = fewsound.load(path)
    assert model.classes == ["bell", "siren"] and model.pool

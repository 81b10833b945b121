"""One real sound in many ordinary and damaged forms."""

import csv
import warnings

import numpy as np
import pytest
from helpers import SHARED
from scipy import signal

import fewsound
from fewsound.audio import find_sources

FORMS = [
    pytest.param(table.parent / row["file"], row, id=row["file"])
    for table in sorted(SHARED.glob("audio-forms/*/expected.csv"))
    for row in csv.DictReader(table.read_text("utf-8").splitlines())
]


def best_correlation(first, second):
    lowpass = signal.butter(8, 3500, fs=16_000, output="sos")
    first, second = signal.sosfiltfilt(lowpass, first), signal.sosfiltfilt(lowpass, second)
    return np.abs(signal.correlate(first, second)).max() / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(("path", "row"), FORMS)
def test_form_gives_what_is_expected(path, row, shared):
    if row["expected"] == "clear-error":
        with pytest.raises(fewsound.FewsoundError) as error:
            fewsound.load_audio(path)
        assert path.name in str(error.value)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        audio = fewsound.load_audio(path)
    assert len(caught) == (row["expected"] == "partial-with-warning")
    seconds, start = float(row["seconds"]), round(float(row["reference_start_s"]) * 16_000)
    assert audio.seconds == pytest.approx(seconds, abs=min(0.15, seconds / 10))
    if row["expected"] == "silent":
        assert not audio.samples.any()
        return
    reference = fewsound.load_audio(shared / "audio-forms/ordinary/reference.wav").samples
    reference = reference[start : start + round(seconds * 16_000)]
    if path.name == "joined_rates.mp3":  # each half has a codec delay of its own
        assert best_correlation(audio.samples[:16_500], reference[:16_000]) > 0.95
        assert best_correlation(audio.samples[16_500:], reference[16_000:]) > 0.95
    else:
        assert best_correlation(audio.samples, reference) > (0.99 if "float" in path.name else 0.95)


def test_scan_finds_every_form_but_the_sidecar(shared):
    folder = shared / "audio-forms/ordinary"
    wanted = {path for path in folder.iterdir() if path.name not in ("expected.csv", "._reference.wav")}
    assert set(find_sources(folder)) == wanted


def test_forms_keep_their_vector(shared, encoder_name):
    paths = [path for path in find_sources(shared / "audio-forms/ordinary") if "short" not in path.name]
    vectors = fewsound.load_encoder(encoder_name).embed(paths)
    cosines = vectors @ vectors[[path.name for path in paths].index("reference.wav")]
    assert np.median(cosines) > 0.97
    assert cosines.min() > 0.7

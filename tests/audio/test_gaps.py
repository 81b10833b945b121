"""Sound after a damaged stretch keeps its time."""

import numpy as np
import pytest
from helpers import tone, write_coded

from fewsound import FewsoundWarning, load_audio
from fewsound.audio.probing import read_span

# Each with how far off it may be, in seconds: lost bytes of AAC and MP3 are only counted.
FORMS = {
    "a.flac": ("flac", 0.002),
    "a.oga": ("flac", 0.002),
    "a.opus": ("libopus", 0.002),
    "a.webm": ("libopus", 0.002),
    "a.m4a": ("aac", 0.002),
    "a.ts": ("aac", 0.002),
    "a.aac": ("aac", 0.1),
    "a.mp3": ("libmp3lame", 0.04),
    "a.wav": ("libmp3lame", 0.04),
}


def recording(rng, seconds=12):
    samples = rng.normal(0, 0.02, seconds * 16_000)
    samples[-32_000:-30_400] += tone(0.1, 1000, level=0.7)
    return samples


def beep_time(audio):
    return (np.flatnonzero(np.abs(audio.samples) > 0.4)[-1]) / audio.sample_rate


def spoil(path, first, last, rng=None):
    data = bytearray(path.read_bytes())
    first, last = int(first * len(data)), int(last * len(data))
    data[first:last] = rng.bytes(last - first) if rng else bytes(last - first)
    path.write_bytes(data)


@pytest.mark.parametrize("stretches", [[(0.4, 0.5)], [(0.2, 0.3), (0.55, 0.58)]], ids=["once", "twice"])
@pytest.mark.parametrize("name", FORMS)
def test_later_sound_keeps_its_time(tmp_path, rng, name, stretches):
    codec, tolerance = FORMS[name]
    path = write_coded(tmp_path / name, recording(rng), codec)
    true_time = beep_time(load_audio(path))
    for first, last in stretches:
        spoil(path, first, last)
    with pytest.warns(FewsoundWarning, match=f"{name}: about .* read as silence"):
        assert beep_time(load_audio(path)) == pytest.approx(true_time, abs=tolerance)


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.m4a"])
def test_foreign_bytes_in_place_of_sound(tmp_path, rng, name):
    path = write_coded(tmp_path / name, recording(rng), FORMS[name][0])
    true_time = beep_time(load_audio(path))
    spoil(path, 0.3, 0.6, rng)
    with pytest.warns(FewsoundWarning, match="read as silence"):
        assert beep_time(load_audio(path)) == pytest.approx(true_time, abs=0.1)


def test_a_long_stretch_of_a_long_flac(tmp_path, rng):
    path = write_coded(tmp_path / "a.flac", recording(rng, 120), "flac")
    spoil(path, 0.1, 0.8)
    with pytest.warns(FewsoundWarning, match="read as silence"):
        assert beep_time(load_audio(path)) == pytest.approx(118.1, abs=0.002)
    assert beep_time(read_span(path, 117, 119)) == pytest.approx(1.1, abs=0.1)


def test_a_tag_between_joined_files_takes_no_time(tmp_path, rng):
    part = write_coded(tmp_path / "a.aac", recording(rng, 3), "aac")
    seconds = load_audio(part).seconds
    tag = b"ID3\x04\x00\x00\x00\x01\x00\x00" + bytes(1 << 14)
    part.write_bytes(part.read_bytes() + tag + part.read_bytes())
    assert load_audio(part).seconds == pytest.approx(2 * seconds, abs=0.1)

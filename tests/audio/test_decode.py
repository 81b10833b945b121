import struct
import tracemalloc
import warnings

import numpy as np
import pytest
from helpers import float_wav, tone, write_coded, write_wav
from hypothesis import given
from hypothesis import strategies as st

from fewsound import Audio, FewsoundError, FewsoundWarning, load_audio
from fewsound.audio import find_sources, stream_audio, wav
from fewsound.audio.spans import SpanReader

TAG = b"LIST" + struct.pack("<I", 4004) + b"INFO" + b"\x7f" * 4000
CODECS = {
    "a.flac": ("flac", {}),
    "a.mp3": ("libmp3lame", {}),
    "a.opus": ("libopus", {}),
    "a.aiff": ("pcm_s16be", {}),
    "a.wav": ("pcm_s24le", {"rf64": "always"}),
    "a.webm": ("libopus", {}),
    "a.m4a": ("aac", {"movflags": "faststart"}),
}


@pytest.mark.parametrize("tail", [b"", TAG, b"ID3\x03\x00\x00\x00\x00\x00\x20" + b"\x7f" * 32])
@pytest.mark.parametrize("length", [None, 0, 8000, 0xFFFFFFFF])
@pytest.mark.parametrize("direct", [True, False])
def test_wav_is_read_to_the_end_of_its_sound_whatever_its_header_says(tmp_path, monkeypatch, direct, length, tail):
    if not direct:
        monkeypatch.setattr(wav, "_SAMPLE_TYPES", {})
    sound = tone(1.0)
    (tmp_path / "a.wav").write_bytes(float_wav([sound, -sound], length=length, tail=tail))
    np.testing.assert_allclose(load_audio(tmp_path / "a.wav").samples, sound, atol=1e-6)


@pytest.mark.parametrize("name", CODECS)
def test_a_cut_file_warns_and_a_whole_one_does_not(tmp_path, name, rng):
    codec, options = CODECS[name]
    path = write_coded(tmp_path / name, tone(8) + rng.normal(0, 0.05, 128_000), codec, **options)
    assert load_audio(path).seconds == pytest.approx(8, abs=0.15)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.55)])
    with pytest.warns(FewsoundWarning, match=f"{name}: .*cut short"):
        assert 3 < load_audio(path).seconds < 5


@pytest.mark.parametrize("name", CODECS)
def test_random_damage_gives_finite_audio_or_a_clear_error(tmp_path, name, rng):
    codec, options = CODECS[name]
    path = write_coded(tmp_path / name, tone(2) + rng.normal(0, 0.05, 32_000), codec, **options)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for reach in np.geomspace(20, len(whole), 25).astype(int):
        damaged = whole.copy()
        damaged[rng.integers(0, reach, 6)] = rng.integers(0, 256, 6)
        path.write_bytes(damaged.tobytes())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FewsoundWarning)
            try:
                assert np.isfinite(load_audio(path).samples).all()
            except FewsoundError as error:
                assert name in str(error)


@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s32le", "pcm_f32le", "pcm_f64le"])
def test_reading_pcm_directly_equals_decoding_it(tmp_path, monkeypatch, codec, rng):
    path = write_coded(tmp_path / "a.wav", rng.uniform(-1, 1, 300_001), codec)
    direct = load_audio(path).samples
    monkeypatch.setattr(wav, "_SAMPLE_TYPES", {})
    np.testing.assert_array_equal(direct, load_audio(path).samples)


def test_a_bad_packet_costs_only_itself(tmp_path, rng):
    path = write_coded(tmp_path / "a.flac", rng.normal(0, 0.1, 160_000), "flac")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 9000] = bytes(9000)
    path.write_bytes(data)
    with pytest.warns(FewsoundWarning, match="a.flac"):
        assert load_audio(path).seconds > 9


@pytest.mark.parametrize("signs", [(1, -1), (0, 1), (1, 1, -1, -1), (0, 0, 0, 1, 0, 0), (0, 1, -1), (1,) * 9])
def test_no_channel_is_cancelled_or_dropped(tmp_path, signs):
    (tmp_path / "a.wav").write_bytes(float_wav(np.outer(signs, tone())))
    assert np.abs(load_audio(tmp_path / "a.wav").samples).max() == pytest.approx(0.5 * np.abs(signs).mean(), rel=1e-3)


def test_spaced_microphones_cancel_no_call(tmp_path, rng):
    call, quiet = tone(0.4, 2000, level=0.1), np.zeros(9600)
    near, far = np.tile(np.r_[call, quiet], 4), np.tile(np.r_[call, quiet, -call, quiet], 2)
    (tmp_path / "a.wav").write_bytes(float_wav(np.array([near, far]) + rng.normal(0, 0.003, (2, 64_000))))
    heard = load_audio(tmp_path / "a.wav").samples.reshape(4, -1)[:, 400:6000]
    np.testing.assert_allclose(heard, np.tile(call[400:6000], (4, 1)), atol=0.015)


def test_unrelated_channels_are_plainly_averaged(tmp_path, rng):
    channels = np.array([tone(4, 11), tone(4, 17)]) + rng.normal(0, 0.01, (2, 64_000))  # rumble and hiss
    (tmp_path / "a.wav").write_bytes(float_wav(channels))
    np.testing.assert_allclose(load_audio(tmp_path / "a.wav").samples, channels.mean(axis=0), atol=1e-6)


def test_one_channel_can_be_picked(tmp_path):
    (tmp_path / "a.wav").write_bytes(float_wav([tone(hz=300), tone(hz=900)]))
    np.testing.assert_array_equal(load_audio(tmp_path / "a.wav", channel=2).samples, tone(hz=900))
    with pytest.raises(FewsoundError, match=r"a\.wav: has no channel 3"):
        load_audio(tmp_path / "a.wav", channel=3)
    with pytest.raises(FewsoundError, match="the first is 1"):
        load_audio(tmp_path / "a.wav", channel=0)


def test_invalid_samples_in_one_channel_spare_the_other(tmp_path):
    left = tone()
    left[100:200], left[300] = np.nan, np.inf
    (tmp_path / "a.wav").write_bytes(float_wav([left, tone()]))
    with pytest.warns(FewsoundWarning, match="101 samples"):
        np.testing.assert_allclose(load_audio(tmp_path / "a.wav").samples[100:200], tone()[100:200] / 2)


@pytest.mark.parametrize("name", ["http:a.wav", "12:30:00.wav", "concat:a|b.wav", "~a.wav", "100%d.wav"])
def test_any_name_is_a_local_file(tmp_path, monkeypatch, name):
    write_wav(tmp_path / name, tone())
    monkeypatch.chdir(tmp_path)
    assert load_audio(name).seconds == 1


def test_a_playlist_does_not_open_other_files(tmp_path):
    write_wav(tmp_path / "private.wav", tone())
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(FewsoundError, match="playlist"):
        load_audio(tmp_path / "a.wav")


@given(rate=st.sampled_from([4000, 8000, 11_025, 44_100, 96_000, 384_000]), length=st.integers(1, 400_000))
def test_resampling_keeps_length_and_time(rate, length):
    resampled = load_audio(Audio(tone(length / rate, 300, rate), rate)).samples
    assert len(resampled) == pytest.approx(length * 16_000 / rate, abs=1)
    np.testing.assert_allclose(resampled[100:-100], tone(len(resampled) / 16_000, 300)[100:-100], atol=2e-3)


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(seconds):
        path = write_wav(tmp_path / "a.wav", np.tile(tone(rate=22_050), seconds), 22_050)
        tracemalloc.start()
        assert sum(block.seconds for block in stream_audio(path, 16_000)) == pytest.approx(seconds)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(600) < 1.2 * peak(60)


def test_scan_recurses_in_any_case_and_skips_what_is_not_the_users_audio(tmp_path):
    wanted = ["A.WAV", "b/c/d.Flac", "e.mp3"]
    for name in [*wanted, "._A.WAV", ".trash/x.wav", "__MACOSX/y.wav", "A.WAV.asd", "notes.txt", "wav"]:
        write_wav(tmp_path / name, tone(0.1))
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert find_sources(tmp_path) == [tmp_path / name for name in wanted]


def test_audio_scales_integers_and_refuses_what_it_cannot_read():
    assert Audio(np.array([-32768, 16384], np.int16)).samples.tolist() == [-1, 0.5]
    for samples, rate in [(np.zeros((2, 100)), 16_000), (np.zeros(100), 0), ([1, 2], 16_000)]:
        with pytest.raises(FewsoundError):
            Audio(samples, rate)
    with pytest.raises(FewsoundError, match=r"fewsound\.Audio"):
        find_sources(np.zeros(100))


@given(
    st.lists(st.tuples(st.integers(0, 4999), st.integers(1, 3000)), min_size=1, max_size=8),
    st.integers(50, 6000),
)
def test_spans_equal_slices_however_they_overlap(spans, block):
    samples = np.arange(5000, dtype=np.float32)
    reader = SpanReader((Audio(samples[at : at + block], 1000) for at in range(0, 5000, block)), "a")
    spans = sorted((start, min(5000, start + length)) for start, length in spans)
    for (start, end), following in zip(spans, [start for start, _ in spans[1:]] + [np.inf], strict=True):
        parts = [part.samples for part in reader.read(start / 1000, end / 1000, following / 1000)]
        np.testing.assert_array_equal(np.concatenate(parts), samples[start:end])

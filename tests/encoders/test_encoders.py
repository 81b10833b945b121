import numpy as np
import pytest
from helpers import tone, write_coded

from fewsound import Audio, FewsoundError, load_audio, load_encoder
from fewsound.audio.sound import Sound
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.encoders import KINDS, open_encoder
from fewsound.encoders.projection import Projection
from fewsound.encoders.variants import word_variants


@pytest.fixture
def takes(rng):
    return [take(sound, rng) for sound in SOUNDS]


@pytest.mark.parametrize("kind", KINDS)
def test_a_vector_ignores_its_batch_its_workers_and_the_other_kinds(encoder_name, kind, takes):
    encoder, every = load_encoder(encoder_name, kind), open_encoder(encoder_name, "auto")
    together = encoder.embed(takes, workers=3)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(together, [encoder.embed(audio, workers=1)[0] for audio in takes], atol=1e-6)
    np.testing.assert_allclose(together, every.part(every.embed(takes), kind), atol=1e-5)


def test_loudness_rate_codec_offset_and_silence_barely_move_a_vector(encoder_name, takes, tmp_path, rng):
    encoder = load_encoder(encoder_name)
    for audio in takes:
        hush = rng.normal(0, 2e-5, 50_001)
        forms = [
            Audio(audio.samples * 0.01),
            Audio(audio.samples * 30_000),
            Audio(audio.samples + 0.2),
            Audio(np.pad(audio.samples, (29 * 16_000 + 77, 100_000))),
            Audio(np.concatenate([hush, audio.samples, hush])),
            load_audio(audio, 44_100),
            write_coded(tmp_path / "a.mp3", load_audio(audio, 44_100).samples, "libmp3lame", 44_100),
        ]
        assert (encoder.embed(forms) @ encoder.embed(audio)[0]).min() > 0.93


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("samples", [1, 159, 320, 800])
def test_the_shortest_clips_have_a_vector(encoder_name, kind, samples, rng):
    vector = load_encoder(encoder_name, kind).embed(Audio(rng.uniform(0.1, 0.5, samples)))[0]
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_a_long_clip_is_used_whole(encoder_name, rng):
    encoder, bird = load_encoder(encoder_name), take("bird", rng)
    late = Audio(np.concatenate([rng.normal(0, 1e-5, 95 * 16_000), bird.samples]))
    vectors = encoder.embed([bird, late])
    assert vectors[0] @ vectors[1] > 0.95
    mixed = Audio(np.concatenate([take(sound, rng).samples for sound in ["siren"] * 25 + ["steam"] * 25]))
    np.testing.assert_allclose(encoder.embed(mixed, workers=1), encoder.embed(mixed, workers=4), atol=1e-6)
    assert encoder.embed(mixed)[0] @ encoder.embed(Audio(mixed.samples[: 30 * 16_000]))[0] < 0.9


def test_silence_has_no_direction_but_a_faint_sound_does(rng):
    silences = [np.zeros(8000), np.full(8000, 0.3), rng.integers(-1, 2, 8000) / 32768]
    assert not load_encoder("builtin").embed([Audio(samples) for samples in silences]).any()
    assert load_encoder("builtin").embed(Audio(tone(level=3e-4))).any()


@pytest.mark.parametrize("kind", ["sounds", "words"])
@pytest.mark.parametrize("frames", [1, 2, 5, 33, 1001, 2998])
def test_there_is_a_unit_frame_for_every_40_ms(encoder_name, kind, frames, rng):
    encoder = load_encoder(encoder_name, kind)
    heard = encoder.hear(Sound.of(rng.standard_normal(160 * frames, np.float32))).frames
    assert heard.shape == (-(-frames // 4), encoder.frame_dimensions) and encoder.frame_dimensions <= 128
    np.testing.assert_allclose(np.linalg.norm(heard, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("kind", ["sounds", "words"])
def test_frames_keep_their_time_in_a_long_sound(encoder_name, kind, rng):
    encoder, bird = load_encoder(encoder_name, kind), take("bird", rng).samples[:12_800]
    samples = rng.normal(0, 1e-3, 25 * 16_000).astype(np.float32)
    samples[320_000:332_800] += bird
    alone, within = (encoder.hear(Sound.of(part)).frames for part in (bird, samples))
    matches = [(alone * within[start : start + 20]).sum() for start in range(600)]
    assert abs(np.argmax(matches) - 500) <= 1


def test_variants_move_pitch_and_pace_by_what_they_say():
    sound = Sound.of(tone(1.0, 2000))
    variants = [variant.magnitudes for variant in load_encoder("builtin", "words").variants(sound)]
    assert [len(magnitudes) for magnitudes in variants] == [100, 100, 80, 125]
    assert [40 * magnitudes[50].argmax() for magnitudes in variants] == pytest.approx([2245, 1782, 2000, 2000], abs=30)
    for frames in range(1, 200):
        assert all(len(variant.magnitudes) for variant in word_variants(Sound.of(np.ones(160 * frames, np.float32))))


def test_a_steady_sound_has_one_vector_however_long_it_lasts(rng):
    hum = sum(tone(3, hz, level=0.1) for hz in (110, 330, 1210)) + rng.normal(0, 0.002, 48_000)
    other = sum(tone(3, hz, level=0.1) for hz in (150, 450, 900)) + rng.normal(0, 0.002, 48_000)
    long, short, unlike = load_encoder("builtin").embed([Audio(hum), Audio(hum[:8000]), Audio(other)])
    assert long @ short > max(0.85, long @ unlike)


def test_the_default_is_builtin_but_for_speech(whisper):
    assert [load_encoder(kind=kind).name for kind in KINDS] == ["builtin", whisper, whisper]
    every = open_encoder("default", "auto")
    assert [every.gives_vectors_of(kind) for kind in KINDS] == [True, False, False]


def test_speech_is_told_from_other_sounds(shared):
    every = open_encoder("builtin", "auto")
    for corpus, is_speech in [
        ("wake-phrases", True),
        ("fsdd-speakers", True),
        ("sap-machine", False),
        ("catmeows", False),
    ]:
        files = sorted((shared / "corpora" / corpus).glob("*/*"))[::12]
        assert np.mean((every.likeness(every.embed(files))[:, 0] < 0.5) == is_speech) > 0.9


def test_unknown_names_list_the_known():
    with pytest.raises(FewsoundError, match=r"builtin.*whisper-tiny"):
        load_encoder("wisper")
    with pytest.raises(FewsoundError, match="sounds, voices, words"):
        load_encoder("builtin", "birds")


def test_projection_equals_full_whitening(rng):
    features, labels = (
        (rng.normal(size=(90, 7)) @ rng.normal(size=(7, 7))).astype(np.float32),
        np.arange(90) % 3,
    )
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    standard /= np.linalg.norm(standard, axis=1, keepdims=True)
    residuals = standard - np.array([standard[labels == label].mean(axis=0) for label in labels])
    values, vectors = np.linalg.eigh(residuals.T @ residuals)
    expected = standard @ vectors / np.sqrt(values + 0.5 * values.mean()) @ vectors.T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(
        Projection.standardising(features, 0.5).refitted(features, labels)(features), expected, atol=1e-4
    )


def test_cuda_without_a_gpu_names_the_swap(cli, demo, tmp_path, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    status, _, error = cli("embed", demo, "-o", tmp_path / "v.npz", "--encoder", "builtin", "--device", "cuda")
    assert status == 2 and "onnxruntime-gpu" in error

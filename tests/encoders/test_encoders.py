import numpy as np
import pytest
from helpers import tone, write_coded
from scipy.linalg import logm

from fewsound import Audio, FewsoundError, load_audio, load_encoder
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.common.graphs import Graph
from fewsound.common.runtime import Network
from fewsound.encoders import KINDS, open_encoder
from fewsound.encoders.graphs import modulation
from fewsound.encoders.graphs.parts import Levels, drawn, mean_and_spread, moments
from fewsound.encoders.pooling import Average
from fewsound.encoders.projected import OneKind
from fewsound.encoders.projection import Projection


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


def test_unknown_names_list_the_known():
    with pytest.raises(FewsoundError, match=r"whisper-tiny.*builtin"):
        load_encoder("wisper")
    with pytest.raises(FewsoundError, match="sounds, voices, words"):
        load_encoder("builtin", "birds")


def run(build, **inputs):
    graph = Graph()
    outputs = build(*(graph.input(name) for name in inputs))
    network = Network(graph.serialise({str(number): value for number, value in enumerate(outputs)}))
    return network(**{name: np.asarray(array, np.float32) for name, array in inputs.items()})


def pooled(mel, frames):
    levels = Levels.of(mel, 8)
    own = moments(frames, levels.weights("sounds"))
    return *own.values(), levels.log_weight("sounds"), mean_and_spread(*own.values(), "voices")["spread"]


def test_pooling_by_hand():
    # Frames 4 decades apart weigh e⁰ and e⁻³.
    mean, _, _, spread = run(pooled, mel=[[1, 1], [1e-4, 1e-4]], frames=[[2], [0]])
    loud = 1 / (1 + np.exp(-3))
    np.testing.assert_allclose([mean.item(), spread.item()], [2 * loud, 2 * np.sqrt(loud * (1 - loud))], rtol=1e-4)


def test_drawing_frames_by_hand():
    # The steps fall at 1/8, 3/8, 5/8 and 7/8 of the cumulative weight.
    rows, shares = run(lambda weights: drawn(weights, 4), weights=[[0.1, 0.6, 0.1, 0.2]])
    assert rows.tolist() == [1, 3] and shares.tolist() == [[0.75, 0.25]]


def test_pooling_in_pieces_equals_pooling_at_once(rng):
    mel, frames = 10 ** rng.uniform(-5, 0, (50, 4)), rng.normal(size=(50, 3))

    def average(part):
        mean, _, log_weight, _ = run(pooled, mel=mel[part], frames=frames[part])
        return Average(mean, float(log_weight))

    np.testing.assert_allclose(
        (average(slice(13)) + average(slice(13, 50))).values, average(slice(50)).values, atol=1e-5
    )


@pytest.mark.parametrize("largest", [0.02, 1, 300])
def test_the_matrix_logarithm_equals_scipys(largest, rng):
    basis = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    matrix = basis * np.geomspace(0.01, largest, 32) @ basis.T
    np.testing.assert_allclose(
        run(lambda own: [modulation.log_matrix(own, 32)], matrix=matrix)[0], logm(matrix), atol=0.01
    )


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


@pytest.mark.parametrize("frames", [1, 2, 7, 70])
def test_separable_filters_equal_two_dimensional_ones(frames, rng):
    levels = rng.normal(size=(frames, 64))
    padded = np.pad(levels, ((modulation.REACH,) * 2, (0, 0)), mode="reflect")
    kernels = np.einsum("rt,bsp->rsptb", modulation.time_filters(), modulation.frequency_filters())
    (fast,) = run(lambda own: [modulation.ripples(own, own.graph.op("Range", 0, -(-frames // 4), 1))], levels=levels)
    for step in {0, len(fast) // 2, (frames - 1) // modulation.STRIDE}:
        patch = padded[step * modulation.STRIDE :][: 2 * modulation.REACH + 1]
        np.testing.assert_allclose(
            fast[step], np.abs((kernels * patch).sum(axis=(-2, -1))).reshape(-1, 2).mean(axis=1), atol=1e-5
        )


def test_a_damaged_stored_graph_is_made_again(tmp_path, monkeypatch, takes):
    monkeypatch.setenv("FEWSOUND_CACHE", str(tmp_path))
    expected = OneKind("builtin", "words", "cpu").embed(takes)
    for stored in tmp_path.glob("graphs/*"):
        stored.write_bytes(stored.read_bytes()[:-9] + b"123456789")
    np.testing.assert_array_equal(OneKind("builtin", "words", "cpu").embed(takes), expected)


def test_cuda_without_a_gpu_names_the_swap(cli, demo, tmp_path, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    status, _, error = cli("embed", demo, "-o", tmp_path / "v.npz", "--encoder", "builtin", "--device", "cuda")
    assert status == 2 and "onnxruntime-gpu" in error

import json

import numpy as np
import pytest
from helpers import tone
from networks import check_batch_independence

import fewsound
from fewsound import Audio, FewsoundError

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WAVE = SMALL | {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2, "tdnn_dim": [8] * 5, "xvector_output_dim": 12}
CLAP_AUDIO = {"hidden_size": 16, "depths": [1] * 4, "num_attention_heads": [1] * 4, "patch_embeds_hidden_size": 2}
WHISPER = {"d_model": 12, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
FAMILIES = {
    "ast": ("ASTForAudioClassification", "ASTConfig", SMALL | {"max_length": 64}, "ASTFeatureExtractor", {"max_length": 64}),
    "clap": ("ClapModel", "ClapConfig", {"audio_config": CLAP_AUDIO, "text_config": SMALL}, "ClapFeatureExtractor", {"truncation": "rand_trunc"}),
    "wavlm": ("WavLMModel", "WavLMConfig", WAVE, "Wav2Vec2FeatureExtractor", {}),
    "speaker": ("WavLMForXVector", "WavLMConfig", WAVE, "Wav2Vec2FeatureExtractor", {"sampling_rate": 8000}),
    "whisper": ("WhisperModel", "WhisperConfig", WHISPER, "WhisperFeatureExtractor", {}),
}  # fmt: skip


def tiny_model(folder, family, **extractor_settings):
    model, config, sizes, extractor, settings = FAMILIES[family]
    torch.manual_seed(0)
    getattr(transformers, model)(getattr(transformers, config)(**sizes)).save_pretrained(folder)
    getattr(transformers, extractor)(**settings | extractor_settings).save_pretrained(folder)
    return folder


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_random_models_of_each_family(family, tmp_path, rng, capfd):
    tiny_model(tmp_path, family)
    capfd.readouterr()
    encoder = fewsound.load_encoder(tmp_path)
    assert encoder.sample_rate == {"clap": 48_000, "speaker": 8000}.get(family, 16_000)
    check_batch_independence(encoder, rng)
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize(("family", "settings"), [("ast", {}), ("clap", {"max_length_s": 1})])
def test_a_model_of_short_inputs_hears_all_of_a_longer_clip(family, settings, tmp_path, rng):
    encoder = fewsound.load_encoder(tiny_model(tmp_path, family, **settings))
    hiss = rng.normal(0, 0.05, 32_000).astype(np.float32)
    hiss[0] = 0.9  # so that every clip is levelled alike
    clips = [hiss.copy() for _ in range(9)]
    for clip, start in zip(clips[1:], range(2400, 32_000, 4000), strict=True):
        clip[start : start + 1600] += tone(0.1, 2000)
    plain, *beeping = encoder.embed([Audio(clip) for clip in clips])
    assert np.abs(beeping - plain).max(axis=1).min() > 1e-5


def test_wav2vec2_with_its_real_weights(demo, whisper, tmp_path):
    examples = {sound: sorted(demo.glob(f"examples/{sound}/*"))[:3] for sound in ("bird", "engine", "knock")}
    fewsound.enroll(examples, "facebook/wav2vec2-base-960h").save(tmp_path / "m.fewsound")
    asked = [demo / f"recordings/{sound}-1.wav" for sound in examples]
    assert [p.label for p in fewsound.load(tmp_path / "m.fewsound").predict(asked)] == list(examples)


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}})
    )
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(FewsoundError, match="never runs"):
        fewsound.load_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()

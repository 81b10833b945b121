import shutil

import numpy as np
import pytest
from finding import laid_out, sweep
from helpers import write_wav

import fewsound
from fewsound import FewsoundError, FewsoundWarning
from fewsound.audio.synthetic import take
from fewsound.corpus import EpisodeSampler, read_corpus
from fewsound.evaluation.metrics import mean_interval, share_interval
from fewsound.scoring import Describer

QUICK = {"encoder": "builtin", "kind": "sounds", "way": 3, "shot": 1, "episodes": 40}


@pytest.fixture
def muddled(demo, tmp_path, monkeypatch):
    """Classes that share sounds, so that answers are sometimes wrong; with an empty cache."""
    monkeypatch.setenv("FEWSOUND_CACHE", str(tmp_path / "cache"))
    for number, path in enumerate(sorted(demo.glob("examples/*/*"))[2:]):
        write_wav(tmp_path / f"corpus/c{number // 7}/{number}.wav", fewsound.load_audio(path))
    return tmp_path / "corpus"


@pytest.fixture
def embedded(monkeypatch):
    calls, original = [], Describer.embed_stream

    def counted(encoder, blocks, *others):
        calls.extend([] if isinstance(blocks, list) else [1])  # not the stock noises
        return original(encoder, blocks, *others)

    monkeypatch.setattr(Describer, "embed_stream", counted)
    return calls


@pytest.mark.parametrize(("kind", "head"), [("auto", "prototype"), ("voices", "neighbours")])
def test_episodes_get_the_answers_of_enroll_and_predict(muddled, kind, head):
    result = fewsound.evaluate(muddled, encoder="builtin", kind=kind, head=head, way=3, shot=3, episodes=10, seed=4)
    clips = read_corpus(muddled)
    episodes, shares = EpisodeSampler(clips, 3, 3).sample(10, np.random.default_rng(4)), {}
    for number, (supports, queries) in enumerate(zip(episodes.supports, episodes.queries, strict=True)):
        examples = {clips[own[0]].label: [clips[index].source for index in own] for own in supports}
        asked = [clips[index] for index in queries[queries >= 0]]
        model = fewsound.enroll(examples, "builtin", kind, head)
        if not any(scale.band for scale in model.scales.values()):  # episodes hear the whole band
            predictions = model.predict([clip.source for clip in asked])
            shares[number] = np.mean([p.best == clip.label for p, clip in zip(predictions, asked, strict=True)])
    assert 34 < result.accuracy < 100 and len(shares) >= 2
    assert result.trials.closed.episode_accuracies()[list(shares)] == pytest.approx(list(shares.values()))


def test_episodes_of_ultrasound_are_heard_slowly(rng):
    def call(hz):
        return laid_out([("", sweep(0.006, hz, 0.8 * hz, 256_000, rng))], 0.02, 256_000, rng)[0]

    bats = {str(hz): [call(hz) for _ in range(5)] for hz in (30_000, 45_000, 70_000)}
    assert fewsound.evaluate(bats, shot=2, episodes=20).accuracy == 100
    assert fewsound.evaluate(bats, shot=2, episodes=20, slowdown=1).accuracy < 80


def test_the_seed_decides_and_the_cache_follows_content(muddled, embedded, rng):
    first = fewsound.evaluate(muddled, **QUICK)
    assert len(embedded) == 28
    moved = shutil.move(muddled, muddled.with_name("moved"))
    assert fewsound.evaluate(moved, **QUICK) == first != fewsound.evaluate(moved, **QUICK, seed=1)
    assert len(embedded) == 28
    write_wav(moved / "c0/0.wav", take("steam", rng))
    fewsound.evaluate(moved, **QUICK)
    assert len(embedded) == 29
    fewsound.evaluate(moved, **QUICK | {"kind": "words"})
    assert len(embedded) == 29 + 2 * 28  # as queries, and with their variants as examples


def test_a_damaged_or_unwritable_cache_costs_only_time(muddled, monkeypatch):
    first = fewsound.evaluate(muddled, **QUICK)
    for number, entry in enumerate(muddled.parent.glob("cache/vectors/*")):
        entry.write_bytes(entry.read_bytes()[: number * 200])
    assert fewsound.evaluate(muddled, **QUICK) == first
    monkeypatch.setenv("FEWSOUND_CACHE", str(muddled / "c0/0.wav"))
    assert fewsound.evaluate(muddled, **QUICK) == first


def test_the_cache_keeps_to_its_size(muddled, monkeypatch):
    monkeypatch.setenv("FEWSOUND_CACHE_MB", "1")
    for segment in (0.3, 0.5):
        fewsound.evaluate(muddled, **QUICK, segment=segment)
    assert 500_000 < sum(entry.stat().st_size for entry in muddled.parent.glob("cache/vectors/*")) <= 1 << 20


def test_segments_are_whole_and_the_same_from_the_cache(muddled):
    expected = sum(int(fewsound.load_audio(path).seconds / 0.5) for path in muddled.glob("*/*"))
    first, again = (fewsound.evaluate(muddled, **QUICK, segment=0.5) for _ in range(2))
    assert first.clips == expected and first.trials.clips == again.trials.clips


def test_the_table_of_a_saved_model(model, demo, cli, tmp_path):
    model.save(tmp_path / "m.fewsound")
    for name, label in (("bell-1", "bell"), ("bird-1", "bird"), ("knock-1", "bird")):
        write_wav(tmp_path / f"labelled/{label}/{name}.wav", fewsound.load_audio(demo / f"recordings/{name}.wav"))
    status, out, _ = cli("evaluate", tmp_path / "labelled", "--model", tmp_path / "m.fewsound")
    assert status == 0 and "Accuracy 66.67%" in out and "3 clips of 2 classes" in out and "None" not in out
    assert ["bird", "50.0%"] in map(str.split, out.splitlines()) and "bird taken for knock" in out


def test_a_saved_model_is_scored_on_labelled_files(model, demo, tmp_path):
    takes = demo / "recordings"
    model.save(tmp_path / "m.fewsound")
    labelled = {
        "bell": [takes / "bell-1.wav", takes / "bell-2.wav"],
        "bird": [takes / "bird-1.wav", takes / "knock-1.wav"],
    }
    result = fewsound.evaluate(labelled, model=tmp_path / "m.fewsound")
    assert (result.accuracy, result.class_accuracy) == (75, {"bell": 100, "bird": 50})
    assert result.confusions == [{"label": "bird", "taken_for": "knock", "count": 1}]
    with pytest.warns(FewsoundWarning, match="30 of these clips are examples"):
        fewsound.evaluate(demo / "examples", model=model)
    with pytest.raises(FewsoundError, match="none of these labels"):
        fewsound.evaluate({"cat": takes / "bell-1.wav"}, model=model)


@pytest.mark.parametrize("setting", [{"way": 1}, {"shot": 0}, {"episodes": 10**9}, {"seed": -1}, {"segment": 0}])
def test_impossible_settings_are_refused_before_any_work(demo, embedded, setting):
    with pytest.raises(FewsoundError, match=next(iter(setting))):
        fewsound.evaluate(demo / "examples", **QUICK | setting)
    assert not embedded


def test_intervals_by_hand():
    assert mean_interval(np.array([0.0, 1.0] * 50)) == pytest.approx(1.96 * 0.50252 / 10, rel=1e-3)
    assert share_interval(1.0, 10) == pytest.approx(1 - 0.7225, abs=1e-4)


@pytest.mark.parametrize(("encoder", "floor"), [("builtin", 70), ("whisper-tiny", 90)])
def test_real_words_are_told_apart(shared, whisper, encoder, floor):
    result = fewsound.evaluate(shared / "corpora/arabic-speech-commands", encoder=encoder, shot=1, split="validation")
    assert result.accuracy > floor

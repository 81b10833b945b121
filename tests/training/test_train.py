import csv
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load, load_file, save

import fewsound
from fewsound import FewsoundError, FewsoundWarning
from fewsound.corpus import read_corpus
from fewsound.encoders import projected
from fewsound.training import loop, material
from fewsound.training.data import Batches, Pool, hide_labels
from fewsound.training.features import Features
from fewsound.training.recipe import load_recipe, recipe_names
from fewsound.training.settings import Settings

QUICK = {"segment": 1.0, "episodes": 12, "validate_every": 6, "width": 0.25}
ON_BUILTIN = {"encoder": "builtin", "kind": "sounds", "episodes": 12, "validate_every": 6}
TUNING = {"network": "builtin", "segment": 0.6, "shot": 2, "queries": 2, "episodes": 12, "validate_every": 6}


def metrics(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def predict_without_torch(*words):
    code = "import sys; sys.modules['torch'] = None; import fewsound.cli; sys.exit(fewsound.cli.main(sys.argv[1:]))"
    done = subprocess.run(
        [sys.executable, "-c", code, "predict", *words, "--format", "jsonl"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("settings", "head"),
    [
        (QUICK | {"method": "etm", "augment": 1, "speeds": [1.2]}, "neighbours"),
        (QUICK | {"method": "triplet"}, "neighbours"),
        (QUICK | {"method": "prototypical", "network": "vggish", "width": 0.06}, "euclidean"),
        (QUICK | {"method": "matching", "network": "soundnet", "segment": 0.6, "shot": 2, "queries": 2}, "matching"),
        (QUICK | {"method": "relation"}, "relation"),
        (ON_BUILTIN, "prototype"),
        (TUNING, "prototype"),
        (ON_BUILTIN | {"method": "gnn", "attention": "intra-class", "folds": 2}, "gnn"),
        (ON_BUILTIN | {"method": "gnn", "form": "paper"}, "gnn"),
    ],
)
def test_what_is_trained_serves_the_same_calls_without_torch(corpus, demo, tmp_path, settings, head, capsys):
    result = fewsound.train(corpus, tmp_path / "run", **settings)
    assert capsys.readouterr() == ("", "")
    assert [row["episode"] for row in metrics(result.folder)] == ["0", "6", "12"]
    assert result.validation_accuracy == pytest.approx(
        max(float(row["validation_accuracy"]) for row in metrics(result.folder))
    )
    assert (result.folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    model = fewsound.enroll(demo / "examples", **{"head" if head == "gnn" else "encoder": result})
    assert model.head.name == head
    model.save(tmp_path / "m.fewsound")
    shutil.rmtree(result.folder)
    rows = predict_without_torch(tmp_path / "m.fewsound", demo / "recordings")
    assert [row["scores"] for row in rows] == [p.scores for p in model.predict(demo / "recordings")]


def test_training_learns_its_classes(corpus, tmp_path):
    history = metrics(fewsound.train(corpus, tmp_path, **QUICK | {"episodes": 60, "validate_every": 60}).folder)
    assert float(history[-1]["train_loss"]) < 0.5 * float(history[0]["train_loss"])


@pytest.mark.parametrize("kind", ["sounds", "words"])
def test_builtin_is_fine_tuned_from_its_shipped_weights(corpus, demo, tmp_path, kind, monkeypatch):
    shipped = fewsound.load_encoder("builtin", kind)
    untouched = fewsound.load_encoder(fewsound.train(corpus, tmp_path / "a", **TUNING | {"kind": kind, "episodes": 0}))
    before = untouched.embed(demo / "recordings")
    assert np.vecdot(before, shipped.embed(demo / "recordings")).min() > 0.95
    monkeypatch.setattr(loop.State, "best_row", property(lambda state: state.history[-1]))
    result = fewsound.train(corpus, tmp_path / "b", **TUNING | {"kind": kind, "method": "prototypical"})
    history, tuned = metrics(result.folder), fewsound.load_encoder(result)
    assert float(history[-1]["train_loss"]) < float(history[0]["train_loss"])
    assert np.vecdot(before, tuned.embed(demo / "recordings")).max() < 0.999
    assert tuned.frame_dimensions == shipped.frame_dimensions and tuned.fingerprint != untouched.fingerprint


@pytest.mark.parametrize("settings", [ON_BUILTIN, ON_BUILTIN | {"method": "gnn", "form": "paper"}])
def test_a_trained_folder_outlives_a_change_of_the_shipped_encoder(corpus, demo, tmp_path, settings, monkeypatch):
    result = fewsound.train(corpus, tmp_path / "run", **settings)
    model = fewsound.enroll(demo / "examples", encoder=result)
    model.save(tmp_path / "m.fewsound")
    expected = [p.scores for p in model.predict(demo / "recordings")]
    files = projected.shipped_files("builtin", "sounds")
    tensors = load(files["builtin.sounds.safetensors"])
    files["builtin.sounds.safetensors"] = save(tensors | {"mean": -tensors["mean"]})
    monkeypatch.setattr(projected, "_one_kind", lambda *names: projected.OneKind(*names, files))
    assert (
        fewsound.load_encoder("builtin").fingerprint
        != json.loads((result.folder / "settings.json").read_text())["base"]["fingerprint"]
    )
    for later in (fewsound.load(tmp_path / "m.fewsound"), fewsound.enroll(demo / "examples", encoder=result)):
        assert [p.scores for p in later.predict(demo / "recordings")] == expected


def test_a_killed_run_resumes_to_the_same_result(corpus, tmp_path, cli):
    words = ["train", corpus, "--segment", "1", "--width", "0.25", "--episodes", "150", "--validate-every", "10", "-o"]
    process = subprocess.Popen(
        [sys.executable, "-m", "fewsound", *words, tmp_path / "killed"], stderr=subprocess.DEVNULL
    )
    while process.poll() is None and not (
        (tmp_path / "killed/metrics.csv").exists() and len(metrics(tmp_path / "killed")) > 2
    ):
        time.sleep(0.01)
    process.kill(), process.wait()
    with pytest.raises(FewsoundError, match="not finished"):
        fewsound.load_encoder(tmp_path / "killed")
    assert cli(*words, tmp_path / "killed", "--seed", 1)[0] == 2
    status, _, error = cli(*words, tmp_path / "killed")
    assert status == cli(*words, tmp_path / "whole")[0] == 0 and "episode 10:" not in error
    for name in ("weights.safetensors", "metrics.csv"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def losses_with(corpus, folder, monkeypatch, scramble, **settings):
    def hidden_and_scrambled(features, *arguments):
        labelled, hidden = hide_labels(features, *arguments)
        labels = np.random.default_rng(0).permutation([clip.label for clip in hidden.clips])
        clips = [replace(clip, label=str(label)) for clip, label in zip(hidden.clips, labels, strict=True)]
        return labelled, Features(clips, hidden.rows, hidden.inputs) if scramble else hidden

    monkeypatch.setattr(material, "hide_labels", hidden_and_scrambled)
    result = fewsound.train(corpus, folder, overwrite=True, labeled_fraction=0.5, warmup=6, **QUICK | settings)
    return [row["step_loss"] for row in metrics(result.folder)]


def test_hidden_labels_never_reach_the_loss(corpus, tmp_path, monkeypatch):
    honest = losses_with(corpus, tmp_path, monkeypatch, False)
    assert losses_with(corpus, tmp_path, monkeypatch, True) == honest
    supervised = losses_with(corpus, tmp_path, monkeypatch, False, semi="off")
    assert supervised[1] == honest[1] and supervised[2] != honest[2]  # the hidden clips do, after the warm-up


def test_weak_labels_only_choose_which_clips_are_drawn(corpus):
    clips = read_corpus(corpus)
    rows = np.arange(len(clips))
    labelled, hidden = hide_labels(Features(clips, rows[:, None], rows), 0.5, 0)
    settings = Settings(way=3, shot=2, queries=2, unlabeled_per_class=2, warmup=0, labeled_fraction=0.5).completed()
    orders = set()
    for step in range(1, 20):
        batch = Batches(labelled, Pool([hidden], weak=True), settings)(step)
        known, drawn = np.split(batch.inputs[0], [batch.labels.size + batch.truth.size])
        assert set(known) <= set(labelled.rows.ravel()) and set(drawn) <= set(hidden.rows.ravel()) and len(drawn) == 6
        assert {clips[row].label for row in drawn} == {clips[row].label for row in known}
        orders.add(clips[drawn[0]].label == clips[known[0]].label)
    assert orders == {True, False}  # nor does their order give the class away


def test_a_users_unlabelled_audio_joins_in(corpus, demo, tmp_path):
    runs = [
        fewsound.train(corpus, tmp_path / str(bool(own)), unlabeled=own, warmup=0, **QUICK)
        for own in (None, demo / "recordings")
    ]
    assert metrics(runs[0].folder)[1]["step_loss"] != metrics(runs[1].folder)[1]["step_loss"]


def test_an_adapter_that_does_harm_is_not_kept(corpus, demo, tmp_path):
    result = fewsound.train(corpus, tmp_path, **ON_BUILTIN, learning_rate=0.3, margin=2)
    assert float(metrics(tmp_path)[-1]["validation_accuracy"]) < result.untrained_accuracy and result.best_episode == 0
    adapted, plain = (fewsound.load_encoder(own).embed(demo / "recordings") for own in (result, "builtin"))
    np.testing.assert_allclose(adapted, plain, atol=1e-6)


@pytest.mark.parametrize("settings", [QUICK, ON_BUILTIN], ids=["network", "adapter"])
def test_trained_encoders_detect(corpus, night, tmp_path, settings):
    fewsound.train(corpus, tmp_path, **settings)
    assert fewsound.evaluate(night, encoder=tmp_path).classes["siren"]["hits"] >= 2


def test_a_loss_that_is_not_finite_stops_and_keeps_good_weights(corpus, demo, tmp_path, monkeypatch):
    original = loop.take_step

    def poisoned(learner, optimiser, batch, episode):
        return original(
            learner, optimiser, replace(batch, inputs=batch.inputs * (np.nan if episode == 9 else 1)), episode
        )

    monkeypatch.setattr(loop, "take_step", poisoned)
    with pytest.raises(FewsoundError, match="not finite at episode 9"):
        fewsound.train(corpus, tmp_path, **QUICK)
    assert all(np.isfinite(own).all() for own in load_file(tmp_path / "weights.safetensors").values())
    assert np.isfinite(fewsound.load_encoder(tmp_path).embed(demo / "recordings")).all()


def test_a_learned_head_refuses_another_encoder_and_damage_is_noticed(corpus, demo, tmp_path):
    result = fewsound.train(corpus, tmp_path, method="gnn", **ON_BUILTIN | {"episodes": 1})
    with pytest.raises(FewsoundError, match=r"builtin \(sounds\)"):
        fewsound.enroll(demo / "examples", "builtin", "words", result)
    with pytest.warns(FewsoundWarning, match="flatters"):
        fewsound.evaluate(corpus, head=result, episodes=2)
    (tmp_path / "head.onnx").write_bytes(b"x")
    with pytest.raises(FewsoundError, match=r"head\.onnx is missing or damaged"):
        fewsound.enroll(demo / "examples", head=result)


def test_test_classes_are_never_read(corpus, tmp_path):
    clips = [
        replace(c, split="test", source=tmp_path / "gone.wav") if c.label == "bird" else c for c in read_corpus(corpus)
    ]
    fewsound.train(clips, tmp_path / "run", **ON_BUILTIN)
    assert "bird" not in json.loads((tmp_path / "run/settings.json").read_text())["classes"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "svm"}, "unknown method"),
        ({"epochs": 3}, "unknown training setting"),
        ({"network": "vggish", "encoder": "builtin"}, "takes no --encoder"),
        ({"unlabeled_per_class": 6}, "1 to 5"),
        ({"semi": "weak"}, "--labeled-fraction"),
        ({"device": "cuda:99"}, "--device cpu"),
        (QUICK | {"shot": 50}, "lower --shot"),
    ],
)
def test_bad_settings_name_their_remedy(corpus, tmp_path, settings, cause):
    with pytest.raises(FewsoundError, match=cause):
        fewsound.train(corpus, tmp_path, **settings)


def test_a_folder_of_other_files_is_left_alone(corpus, tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    with pytest.raises(FewsoundError, match="other files"):
        fewsound.train(corpus, tmp_path, overwrite=True, **QUICK)


def test_a_missing_extra_gives_its_install_command(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(FewsoundError, match=r'pip install "\.\[train\]"'):
        fewsound.train(corpus, tmp_path)


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_has_valid_settings(name):
    recipe = load_recipe(name).adjusted(True, {}, None)
    assert len({Settings.of(**recipe.train | row.train).completed() for row in recipe.rows if not row.head}) == sum(
        not row.head for row in recipe.rows
    )


def test_reproduce_prints_beside_the_paper_and_goes_on_where_it_stopped(corpus, demo, tmp_path, cli, monkeypatch):
    words = ["reproduce", "gnn-figure6", corpus, "--test-corpus", corpus, "--short", "--episodes", 2, "--trials", 4]
    status, first, _ = cli(*words, "--encoder", "builtin", "-o", tmp_path)
    assert status == 0 and "±" in first and "(76)" in first and list(tmp_path.glob("gnn-figure6*.png"))
    monkeypatch.setattr(loop, "take_step", None)
    assert cli(*words, "--encoder", "builtin", "-o", tmp_path)[1] == first

"""Trained folders and models that the first release wrote: see `stored/write_first_release.py`."""

import json
import tarfile
import zipfile

import numpy as np
import pytest
from helpers import ROOT
from stored.write_first_release import flat, noisy_takes

import fewsound
from fewsound.common.arrays import unit
from fewsound.encoders.first_release import carried_over

pytestmark = pytest.mark.filterwarnings("ignore:.*rebuilt in memory", "ignore:.*unlabelled audio")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    with tarfile.open(ROOT / "tests/stored/first-release.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def accuracy(model):
    queries = noisy_takes(4, 5)
    answers = model.predict(flat(queries), closed_set=True)
    return np.mean(np.array([answer.label for answer in answers]) == np.repeat(list(queries), 5))


def contents(path):
    with zipfile.ZipFile(path) as zipped:
        arrays = (np.load(zipped.open(f"{name}.npy")) for name in ("vectors", "unlabelled"))
        return json.loads(zipped.read("model.json"))["encoder"]["fingerprint"], *arrays


@pytest.mark.parametrize(("name", "least"), [("adapter", 0.25), ("words-adapter", 0.95)])
def test_an_adapter_gives_about_the_vectors_that_it_gave(stored, name, least):
    now = fewsound.embed(flat(noisy_takes(2, 1, seconds=0.8)), stored / name).vectors
    cosines = unit(now) @ unit(np.load(stored / "vectors.npz")[name]).T
    assert cosines.diagonal().mean() > least and cosines.argmax(axis=1).tolist() == list(range(len(now)))


@pytest.mark.parametrize(("option", "name"), [("encoder", "adapter"), ("head", "graph"), ("encoder", "graph")])
def test_trained_folders_enrol(stored, option, name):
    assert accuracy(fewsound.enroll(noisy_takes(2, 2), **{option: stored / name})) > 0.9


@pytest.mark.parametrize(("name", "head"), [("unlabelled", "prototype"), ("adapted", "prototype"), ("graph", "gnn")])
def test_models_open_and_answer(stored, name, head):
    model = fewsound.load(stored / f"{name}.fewsound")
    assert model.head.name == head and accuracy(model) > 0.8


def test_a_model_keeps_whisper(stored, whisper):
    model = fewsound.load(stored / "whisper.fewsound")
    assert model.encoder.name == whisper and accuracy(model) > 0.8


def test_unlabelled_vectors_are_carried_over(stored):
    fingerprint, examples, pool = contents(stored / "unlabelled.fewsound")
    encoder = fewsound.load_encoder("builtin")
    truth, now = encoder.embed(flat(noisy_takes(3, 5))), encoder.embed(flat(noisy_takes(2, 1, seconds=0.8)))
    plain, corrected = (carried_over(pool, fingerprint, encoder, pairs) for pairs in (None, (examples, now)))
    assert 0.5 < np.vecdot(plain, truth).mean() < np.vecdot(corrected, truth).mean()
    assert ((corrected @ now.T).argmax(axis=1) == np.arange(6).repeat(5)).mean() > 0.9
    assert carried_over(pool, fingerprint, fewsound.load_encoder("builtin", "words")) is None
    assert carried_over(pool, "builtin/sounds/1/unknown", encoder) is None


def test_an_adapters_unlabelled_vectors_still_hold(stored):
    fingerprint, _, pool = contents(stored / "adapted.fewsound")
    np.testing.assert_array_equal(carried_over(pool, fingerprint, fewsound.load_encoder(stored / "adapter")), pool)
    assert carried_over(pool, fingerprint, fewsound.load_encoder(stored / "words-adapter")) is None

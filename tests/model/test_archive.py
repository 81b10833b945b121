import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fewsound
from fewsound import Audio, FewsoundError, FewsoundWarning
from fewsound.audio.samples import join
from fewsound.audio.synthetic import take
from fewsound.model import editing
from fewsound.model.recording import Recording
from fewsound.model.shelf import Shelf, Shelved
from fewsound.scoring.class_model import flattened


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m.fewsound")
    return tmp_path / "m.fewsound"


def rewrite_manifest(path, change):
    with zipfile.ZipFile(path) as zipped:
        entries = {name: zipped.read(name) for name in zipped.namelist()}
    manifest = json.loads(entries["model.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in (entries | {"model.json": json.dumps(manifest)}).items():
            zipped.writestr(name, data)


def arrays_of(model):
    return [*map(flattened, model.learnt.classes.values()), *map(vars, model.learnt.heard.values())]


def test_a_loaded_model_answers_as_the_saved_one(model, saved, demo):
    assert fewsound.load(saved).predict(demo / "recordings") == model.predict(demo / "recordings")
    assert len(fewsound.info(saved).classes["bell"].examples) == 5


def test_another_encoder_version_rebuilds_without_the_original_files(demo, tmp_path):
    examples, path = shutil.copytree(demo / "examples", tmp_path / "examples"), tmp_path / "m.fewsound"
    model = fewsound.enroll(examples, encoder="builtin")
    model.save(path)
    shutil.rmtree(examples)
    rewrite_manifest(path, lambda manifest: manifest["encoder"].update(fingerprint="older"))
    before = path.read_bytes()
    with pytest.warns(FewsoundWarning, match="rebuilt in memory"):
        assert fewsound.load(path).predict(demo / "recordings") == model.predict(demo / "recordings")
    assert fewsound.load(path, kind="words", head="neighbours").kind == "words"
    assert path.read_bytes() == before


@pytest.mark.parametrize(("level", "rate"), [(1, 44_100), (1e-4, 768_000), (900, 8000)])
def test_stored_audio_keeps_its_rate_and_detail_at_any_level(level, rate, rng):
    samples = (rng.integers(-32768, 32768, 9000) / 32768 * level).astype(np.float32)
    restored = join(Recording.store([Audio(samples[:5], rate), Audio(samples[5:], rate)], Shelf()).blocks())
    assert restored.sample_rate == rate
    np.testing.assert_allclose(restored.samples, samples, rtol=0, atol=0 if level == 1 else level / 30_000)


def test_damage_anywhere_is_an_error_or_harmless(model, saved, rng):
    whole = saved.read_bytes()
    for cut in (0, 3, 100, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:cut])
        with pytest.raises(FewsoundError, match=r"m\.fewsound: .*damaged"):
            fewsound.load(saved)
    for place in [*rng.integers(0, len(whole), 30), *(len(whole) - rng.integers(1, 2000, 60)), *range(40)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(arrays_of(fewsound.load(saved)), arrays_of(model))
        except FewsoundError as error:
            assert "m.fewsound" in str(error)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(format_version=99), "newer fewsound"),
        (lambda manifest: manifest["examples"].pop(), "damaged"),
        (lambda manifest: manifest["examples"][0].update(label=None), "damaged"),
        (lambda manifest: manifest.pop("encoder"), "damaged"),
    ],
)
def test_a_newer_or_inconsistent_file_says_so(saved, change, cause):
    rewrite_manifest(saved, change)
    with pytest.raises(FewsoundError, match=cause):
        fewsound.load(saved)


def test_a_failed_save_leaves_the_old_file(model, saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Shelved, "read", full_disk)
    with pytest.raises(FewsoundError, match=r"m\.fewsound.*No space"):
        model.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_saving_never_replaces_a_file_that_is_no_model(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FewsoundError, match="already exists"):
        model.save(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_editors_at_once_lose_nothing(saved):
    def add(number):
        with editing(saved) as model:
            model.add(f"new{number}", take("bird", np.random.default_rng(number)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(4)))
    assert len(fewsound.load(saved).classes) == 10

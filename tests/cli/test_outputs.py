"""An output never replaces an input, and a run resumes only where that gives the right rows."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import fewsound
from fewsound.common.resuming import Growing


@pytest.fixture(scope="module")
def template(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    for sound in ("bell", "bird"):
        shutil.copytree(demo / "examples" / sound, folder / "examples" / sound)
    clips = sorted(folder.glob("examples/*/*.wav"))
    for site, takes in (("north", clips[3:7]), ("south", clips[:4])):
        (folder / site).mkdir()
        for number, clip in enumerate(takes):
            shutil.copy(clip, folder / site / f"{number}.wav")
    shutil.copy(clips[0], folder / "take.dat")
    rows = "".join(f"{clip.relative_to(folder)},{clip.parent.name}\n" for clip in clips)
    (folder / "t.csv").write_text(f"path,label\ntake.dat,bell\n{rows}")
    (folder / "listed").mkdir()
    (folder / "listed/manifest.csv").write_text(f"path,label\n{rows.replace('examples/', '../examples/')}")
    (folder / "marked").mkdir()
    shutil.copy(clips[0], folder / "marked/a.wav")
    (folder / "marked/a.txt").write_text("0.1\t0.4\tbell\n")
    fewsound.enroll(folder / "examples", "builtin", "sounds").save(folder / "m.fewsound")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "enroll t.csv -o t.csv",
        "enroll t.csv -o north/../t.csv",
        "enroll t.csv -o link.csv",
        "enroll t.csv -o take.dat",
        "enroll listed -o listed/manifest.csv",
        "enroll marked -o marked/a.txt",
        "enroll examples -o north/0.wav --unlabeled north",
        "predict t.csv north -o take.dat",
        "predict m.fewsound north -o m.fewsound",
        "predict m.fewsound north -o north/1.wav",
        "predict listed north -o listed/manifest.csv",
        "detect marked north -o marked/a.txt",
        "detect m.fewsound north --plot m.fewsound",
        "embed take.dat -o take.dat",
        "export m.fewsound -o m.fewsound",
        "evaluate t.csv --report t.csv",
        "evaluate t.csv --report take.dat",
        "evaluate examples --model m.fewsound --report m.fewsound",
    ],
)
def test_an_output_that_is_an_input_is_refused(command, cli):
    os.symlink("t.csv", "link.csv")  # noqa: PTH211
    before = everything()
    status, _, error = cli(*command.split(), "--overwrite", *["--encoder", "builtin"] * ("m.fewsound" not in command))
    assert status == 2 and "input" in error and everything() == before


@pytest.mark.parametrize("options", ["-o x.png --plot ./x.png", "-o x --clips x", "--plot x.png --clips x.png"])
def test_two_outputs_cannot_share_a_name(options, cli):
    before = everything()
    status, _, error = cli("detect", "m.fewsound", "north", *options.split(), "--overwrite")
    assert status == 2 and "both" in error and everything() == before


@pytest.mark.parametrize(
    "command", ["enroll marked -o", "predict marked north -o", "detect marked north -o", "evaluate marked --report"]
)
def test_a_table_that_only_named_columns_explain_is_an_input_too(command, cli):
    Path("marked/a.txt").write_text("Von\tBis\tWas\n0.1\t0.4\tbell\n")
    columns = "--column start=Von --column end=Bis --column label=Was --encoder builtin --overwrite"
    status, _, error = cli(*command.split(), "marked/a.txt", *columns.split())
    assert status == 2 and "also an input" in error


def test_training_does_not_replace_the_encoder_that_it_builds_on(cli):
    pytest.importorskip("torch")
    Path("run").mkdir()
    Path("run/settings.json").write_text('{"written_by": "fewsound 0.1.0"}')
    before = everything()
    status, _, error = cli("train", "examples", "--encoder", "run", "-o", "run", "--overwrite")
    assert status == 2 and "also an input" in error and everything() == before


def test_earlier_results_among_the_examples_may_be_replaced(cli):
    words = ["predict", "examples", "north", "--encoder", "builtin", "-o", "examples/labels.csv", "--overwrite"]
    assert cli(*words)[0] == cli(*words)[0] == 0


@contextmanager
def stopping_after(files):
    commit = Growing.commit

    def commit_or_stop(self, *arguments, **noted):
        if len(self.done) == files:
            raise KeyboardInterrupt
        commit(self, *arguments, **noted)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Growing, "commit", commit_or_stop)
        yield


@pytest.fixture(params=["predict m.fewsound", "detect m.fewsound", "embed --encoder builtin"])
def stopped(request, cli):
    """A command that was stopped in the third file of `north`, and the file of its partial results."""
    words = [*request.param.split(), "-o", "out"]
    with stopping_after(2):
        cli(*words, "north")
    return words, Path("out.partial" if "embed" in words else "out")


def test_other_files_are_refused(stopped, cli, monkeypatch):
    words, _ = stopped
    before = everything()
    for folder in ("south", Path("north").resolve()):
        status, _, error = cli(*words, folder)
        assert status == 2 and "north/0.wav" in error and everything() == before
    shutil.move("north", "elsewhere")
    os.symlink("south", "north")  # noqa: PTH211
    assert "another north/0.wav" in cli(*words, "north")[2]


@pytest.mark.parametrize("change", [lambda data: b"\xef\xbb\xbf" + data, lambda data: data[1:], lambda _: b"mine"])
def test_results_that_another_program_changed_are_refused(stopped, cli, change):
    words, partial = stopped
    partial.write_bytes(change(partial.read_bytes()))
    before = everything()
    status, _, error = cli(*words, "north")
    assert status == 2 and "has changed" in error and everything() == before


def test_a_file_that_changed_is_done_again(stopped, cli):
    words, _ = stopped
    shutil.copy("north/3.wav", "north/1.wav")
    assert "Resuming after 1 file" in cli(*words, "north")[2] or "embed" in words
    resumed = Path("out").read_bytes()
    assert cli(*words, "north", "--overwrite")[0] == 0
    assert rounded(resumed) == rounded(Path("out").read_bytes())


def rounded(results):
    if results.startswith(b"PK"):
        return results
    return [[cell[:4] if cell[:2] == b"0." else cell for cell in line.split(b",")] for line in results.splitlines()]


def test_a_resumed_search_draws_every_file_and_leaves_its_clips_alone(cli):
    pytest.importorskip("matplotlib")
    words = ["detect", "m.fewsound", "north", "-o", "out.csv", "--plot", "out.png", "--clips", "north/clips"]
    with stopping_after(2):
        cli(*words)
    assert list(Path("north/clips").rglob("*.wav"))
    assert "in 4 files" in cli(*words)[2]
    resumed = Path("out.png").read_bytes(), Path("out.csv").read_text()
    assert cli(*words, "--overwrite")[0] == 0
    assert resumed == (Path("out.png").read_bytes(), Path("out.csv").read_text())

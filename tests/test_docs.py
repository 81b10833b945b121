"""The manual is true: its `sh` and `python` blocks run, and what it names exists."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import fewsound
from fewsound.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text("utf-8")


@pytest.fixture
def users_folder(tmp_path, monkeypatch, demo, night, corpus, whisper):
    for folder in (demo, night):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(corpus, tmp_path / "corpus")
    monkeypatch.chdir(tmp_path)
    shutil.copy(min(Path("recordings").glob("bird*")), "clip.wav")
    Path("archive/marsh").mkdir(parents=True)
    shutil.copy("night.wav", "archive/marsh/20240517_043000.wav")
    marks = [line.split(",")[1:] for line in Path("events.csv").read_text().splitlines() if line.endswith("bird")]
    Path("night.txt").write_text("".join("\t".join(mark) + "\n" for mark in marks[:5]))
    fewsound.enroll("examples", kind="sounds").save("birds.fewsound")


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name)
def test_examples_run(page, users_folder, cli):
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), {})
            continue
        for line in code.splitlines():
            program, *words = shlex.split(line, comments=True)
            status, _, errors = cli(*words)
            assert (program, status) == ("fewsound", 0), f"{line}\n{errors}"


def test_commands_that_cannot_run_here_at_least_parse():
    lines = [line for page in PAGES for line in re.findall(r"^\$ (?:.*\| )?fewsound (.*)", text_of(page), re.MULTILINE)]
    assert len(lines) > 10
    for line in lines:
        app.parse_args(shlex.split(line, comments=True), exit_on_error=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_names_exist(page):
    text = text_of(page)
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", text)):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or re.search(rf"^#+ {anchor.replace('-', '.')}$", text_of(linked), re.M | re.I), anchor
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / "src/fewsound" / path).exists() or (ROOT / path).exists(), path
    for owner, name in re.findall(r"`(fewsound|Model)\.(\w+)", text):
        assert hasattr(fewsound if owner == "fewsound" else fewsound.Model, name), name

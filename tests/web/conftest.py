import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec

import pytest

import fewsound

collect_ignore_glob = [] if find_spec("fastapi") else ["*"]


@pytest.fixture
def audio(demo, night, tmp_path):
    folder = shutil.copytree(demo / "recordings", tmp_path / "audio")
    shutil.copy(night / "night.wav", folder)
    return folder


@pytest.fixture(scope="session")
def saved_model(demo, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "m.fewsound"
    fewsound.enroll(demo / "examples", encoder="builtin", kind="sounds").save(path)
    return path


@pytest.fixture
def path(saved_model, tmp_path):
    return shutil.copy(saved_model, tmp_path / "m.fewsound")


@pytest.fixture
def open_workspace():
    from fewsound.web.workspace import Workspace

    with ExitStack() as stack:
        yield lambda *given, **settings: stack.enter_context(Workspace(*given, **settings))


@pytest.fixture
def connect(open_workspace, path, audio):
    """A client of a new server that has read its folder."""
    from fastapi.testclient import TestClient

    from fewsound.web.app import create_app

    def connected(token=None, model=path, folder=audio, **settings):
        workspace = open_workspace(model, folder, **settings)
        workspace.folder.refresh()
        client = TestClient(create_app(workspace, token), "http://localhost:8000")
        client.workspace = workspace
        return client

    return connected


@pytest.fixture
def serve():
    """Starts `fewsound serve` on a free loopback port, returning its address and its process."""
    processes = []

    def start(*words):
        command = [sys.executable, "-m", "fewsound", "serve", *map(os.fspath, words), "--port", "0"]
        processes.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return re.search(r"http://\S+", process.stderr.readline()).group(), process

    yield start
    for process in processes:
        process.kill()
        process.communicate()

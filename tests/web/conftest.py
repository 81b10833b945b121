import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("fastapi") else ["*"]


@pytest.fixture
def audio(demo, night, tmp_path):
    folder = shutil.copytree(demo / "recordings", tmp_path / "audio")
    shutil.copy(night / "night.wav", folder)
    return folder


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

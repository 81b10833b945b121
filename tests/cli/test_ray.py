"""On a real local cluster, bound to loopback."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import fewsound

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")

# One cluster serves every call, the last through Ray Client. The first worker to be given 040.wav kills itself.
SCRIPT = """
import os, signal, socket, subprocess, sys
from fewsound.cli import main
from fewsound.common import cluster
from fewsound.model import spreading

class Dying(spreading._ModelWorker):
    def __call__(self):
        work = super().__call__()

        def run(sources):
            if any(source.name == "040.wav" for source in sources) and not os.path.exists(self.folder + "/killed"):
                open(self.folder + "/killed", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)
            return work(sources)

        return run

with cluster._connected("local") as ray:
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0" and os.path.exists(os.path.expanduser("~/ray_bootstrap_config.yaml"))
    spreading._ModelWorker = Dying
    print(main(["predict", "m.fewsound", "many", "gone.wav", "--format", "jsonl", "--ray", "local"]), end=" ")
    print(main(["detect", "m.fewsound", sys.argv[1], "many/000.wav", "-o", "events.jsonl", "--ray", "local"]), end=" ")
    print(main(["embed", "many", "-o", "vectors.npz", "--encoder", "builtin", "--ray", "local"]))

    from ray.util.client.server import server
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serving = server.serve("127.0.0.1", port)
    client = ["predict", "m.fewsound", "many", "gone.wav", "-o", "client.jsonl", "--ray", f"ray://127.0.0.1:{port}"]
    subprocess.run([sys.executable, "-m", "fewsound", *client], stdout=sys.stderr)
"""


def test_a_cluster_gives_the_rows_of_one_process_even_when_a_worker_dies(
    model, demo, night, tmp_path, cli, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model.save("m.fewsound")
    takes = sorted(demo.glob("recordings/*"))
    (tmp_path / "many").mkdir()
    for number in range(100):
        os.link(takes[number % len(takes)], f"many/{number:03d}.wav")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, night / "night.wav"], capture_output=True, text=True, timeout=240
    )
    assert done.stdout.splitlines()[-1].split() == ["1", "0", "0"], done.stderr
    assert (tmp_path / "killed").exists()
    assert (
        done.stdout.splitlines()[:-1]
        == cli("predict", "m.fewsound", "many", "gone.wav", "--format", "jsonl")[1].splitlines()
    )
    assert (tmp_path / "client.jsonl").read_text().splitlines() == done.stdout.splitlines()[:-1]
    events = [fewsound.Event(**json.loads(line)) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert events == model.detect([night / "night.wav", "many/000.wav"])
    np.testing.assert_array_equal(np.load("vectors.npz")["vectors"], fewsound.embed("many", "builtin").vectors)

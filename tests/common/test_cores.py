import pytest

from fewsound.common import cores
from fewsound.common.parallel import worker_count

V1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/job\n", {"pod/cpu.max": "300000 100000\n", "pod/job/cpu.max": "800000 100000\n"}, 3),
        ("5:cpuset:/\n4:cpu,cpuacct:/docker/1\n", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "50000\n"}, 1),
        ("4:cpu,cpuacct:/\n", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, None),
        (None, {}, None),
    ],
)
def test_quota_of_a_control_group(tmp_path, membership, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(tmp_path) == quota


def test_workers_keep_to_the_quota(monkeypatch):
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: 3)
    assert worker_count(None) == 3

"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """A container sees every core of its host, but threads beyond its quota only wait, and hold memory."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(visible, cpu_quota() or visible)


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The tightest limit on this process's control group and those above it, rounded up to whole cores."""
    quotas = []
    for group in _groups(root):
        with suppress(OSError, ValueError):  # no such file, or "max" for no limit
            if (group / "cpu.max").exists():
                allowed, period = map(int, (group / "cpu.max").read_text().split())
            else:  # version 1, where no limit is -1
                allowed, period = (int((group / f"cpu.cfs_{name}_us").read_text()) for name in ("quota", "period"))
            if allowed > 0 and period > 0:
                quotas.append(math.ceil(allowed / period))
    return min(quotas, default=None)


def _groups(root: Path) -> Iterator[Path]:
    with suppress(OSError):  # not Linux
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / part for part in (group, *group.parents))

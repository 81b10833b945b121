"""Spreading work over a Ray cluster."""

import logging
import os
import pickle
import site
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from fewsound.common.errors import FewsoundError, noting_warnings, require_extra, warn
from fewsound.common.files import cache_folder
from fewsound.common.parallel import worker_count
from fewsound.common.progress import track

T = TypeVar("T")
R = TypeVar("R")

_MOST_TASKS = 5_000
# Each Ray worker keeps what it opened for the latest run, such as a model, from one task to the next.
_opened: dict[str, Callable[[Any], Any]] = {}


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def _private_home() -> Iterator[None]:
    """Even with usage reporting off, a new cluster asks cloud metadata addresses where it runs, unless its home
    folder holds a cluster configuration. So it gets a home with an empty one, and is told where the caches are."""
    from huggingface_hub import constants

    kept = {"HF_HOME": constants.HF_HOME, "FEWSOUND_CACHE": str(cache_folder()), "PYTHONUSERBASE": site.getuserbase()}
    with (
        tempfile.TemporaryDirectory(prefix="fewsound-") as home,
        _environment(kept | {"HOME": home, "USERPROFILE": home}),
    ):
        Path(home, "ray_bootstrap_config.yaml").touch()
        yield


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A program that has already connected to Ray keeps its connection."""
    require_extra("ray", "ray", "grpc" if address.startswith("ray://") else "pyarrow")
    with ExitStack() as stack:
        # Ray reads the second as it is imported; it keeps a new cluster on loopback.
        local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if address == "local" else {}
        stack.enter_context(_environment({"RAY_USAGE_STATS_ENABLED": "0"} | local))
        import ray
        import ray.util.client

        if not ray.is_initialized():
            options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
            if local:
                stack.enter_context(_private_home())
                options |= {"include_dashboard": False, "num_cpus": worker_count(None), "_node_ip_address": "127.0.0.1"}
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **options)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise FewsoundError(f"cannot reach a Ray cluster at {address!r} ({error}); try --ray local") from error
        yield ray


def cluster_map(
    opener: Callable[[], Callable[[T], R]], jobs: Sequence[T], address: str, description: str
) -> Iterator[R]:
    """Like `map(opener(), jobs)`, in order. Ray runs a lost worker's jobs again; workers' warnings are given here."""
    if not jobs:
        return
    with _connected(address) as ray:
        stored, run = ray.put(opener), os.urandom(8).hex()

        def work(job: bytes) -> bytes:
            return _work(run, lambda: ray.get(stored)(), job)

        # Ray Data runs only on a node of the cluster, which a `ray://` client is not.
        spread = _as_tasks if ray.util.client.ray.is_connected() else _as_dataset
        try:
            for outcome in track(spread(work, [pickle.dumps(job) for job in jobs]), description, len(jobs)):
                result, warnings = pickle.loads(outcome)
                for message in warnings:
                    warn(message)
                if isinstance(result, FewsoundError):
                    raise FewsoundError(f"on a Ray worker: {result}")
                yield result
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise FewsoundError(f"the Ray cluster failed: {str(error).strip().splitlines()[-1]}") from error


def _as_dataset(work: Callable[[bytes], bytes], jobs: Sequence[bytes]) -> Iterator[bytes]:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    dataset = ray.data.from_items([{"job": job} for job in jobs], override_num_blocks=min(len(jobs), _MOST_TASKS))
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    outcomes = dataset.map(lambda row: {"outcome": work(row["job"])}, num_cpus=1)
    for batch in outcomes.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from batch["outcome"].to_pylist()


def _as_tasks(work: Callable[[bytes], bytes], jobs: Sequence[bytes]) -> Iterator[bytes]:
    import ray

    task, pending = ray.remote(work), deque[Any]()
    for job in jobs:
        pending.append(task.remote(job))
        if len(pending) >= _MOST_TASKS:
            yield ray.get(pending.popleft())
    while pending:
        yield ray.get(pending.popleft())


def _work(run: str, opener: Callable[[], Callable[[Any], Any]], job: bytes) -> bytes:
    with noting_warnings() as warnings:
        try:
            if run not in _opened:
                _opened.clear()
                _opened[run] = opener()
            result = _opened[run](pickle.loads(job))
        except FewsoundError as error:
            result = error
    return pickle.dumps((result, warnings))

"""The part of a trained folder that prediction needs. A model file carries a copy of it."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.runtime import Network

FORMAT_VERSION = 2
SETTINGS, ENCODER, HEAD = "settings.json", "encoder.onnx", "head.onnx"
BASE = "base."  # the prefix on the files of the encoder that this one builds on


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class Trained:
    """`name` is where the files came from. `record` is the content of settings.json."""

    name: str
    files: Mapping[str, bytes]
    record: Mapping[str, Any]

    @staticmethod
    def is_in(folder: Path) -> bool:
        return os.path.isfile(folder / SETTINGS)  # noqa: PTH113 (never raises)

    @classmethod
    def read(cls, folder: Path) -> "Trained":
        with naming_os_errors(folder):
            if not cls.is_in(folder):
                raise FewsoundError(f"{folder}: has no {SETTINGS}, so it is not a folder written by `fewsound train`")
            names = (path.name for path in folder.iterdir() if path.name.startswith((BASE, SETTINGS, ENCODER, HEAD)))
            files = {name: (folder / name).read_bytes() for name in sorted(names)}
        return cls.of(str(folder), files)

    @classmethod
    def of(cls, name: str, files: Mapping[str, bytes]) -> "Trained":
        with naming_damage(name):
            record = json.loads(files[SETTINGS])
            if record["format_version"] > FORMAT_VERSION:
                raise FewsoundError(f"{name}: was trained by a newer fewsound; upgrade fewsound to use it")
            if "files" not in record:
                raise FewsoundError(f"{name}: its training has not finished; run the same `fewsound train` to resume")
            for file, expected in record["files"].items():
                if digest(files.get(file, b"")) != expected:
                    raise FewsoundError(f"{name}: its {file} is missing or damaged")
            # An earlier run in the same folder may have left others.
            return cls(name, {file: files[file] for file in sorted({SETTINGS, *record["files"]})}, record)

    def base_files(self) -> dict[str, bytes]:
        return {name.removeprefix(BASE): data for name, data in self.files.items() if name.startswith(BASE)}

    def base(self) -> "Trained | None":
        files = self.base_files()
        return Trained.of(self.record["base"]["name"], files) if self.record["base"] and SETTINGS in files else None

    def network(self, file: str, device: str = "cpu") -> Network:
        return Network(self.files[file], device)


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise FewsoundError(f"{name}: its {SETTINGS} is damaged ({error!r})") from error

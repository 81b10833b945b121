"""The folder that a run writes: claiming it, and knowing whether to start, resume or refuse."""

import json
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fewsound import __version__
from fewsound.audio.scan import visible_entries
from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write
from fewsound.common.trained import FORMAT_VERSION, SETTINGS, naming_damage
from fewsound.training.settings import Settings

WEIGHTS, CHECKPOINTS = "weights.safetensors", "unfinished"


@dataclass(frozen=True)
class TrainingResult(os.PathLike[str]):
    """Stands for its folder wherever a path is taken. Accuracies are on held-out classes, in percent.

    `best_episode` is the one whose weights were kept; 0 means that training did not help.
    """

    folder: Path
    episodes: int
    best_episode: int
    validation_accuracy: float
    untrained_accuracy: float
    validation_way: int

    @classmethod
    def of(cls, folder: Path, record: dict[str, Any]) -> "TrainingResult":
        result = cls(folder, **record["outcome"])
        if record["diverged_at"]:
            raise FewsoundError(
                f"{folder}: the loss was not finite at episode {record['diverged_at']}, so training stopped. The best "
                f"weights before that, from episode {result.best_episode}, are saved; try a lower --learning-rate"
            )
        return result

    def __fspath__(self) -> str:
        return str(self.folder)


def write_record(folder: Path, record: dict[str, Any]) -> None:
    with atomic_write(folder / SETTINGS) as file:
        file.write(json.dumps(record, indent=1).encode())


def claim(folder: Path, settings: Settings, corpus: str, overwrite: bool) -> dict[str, Any]:
    """The record of this very run if the folder holds it, finished or not; else a new one."""
    asked = json.loads(json.dumps(asdict(settings) | {"corpus": corpus}))
    with naming_os_errors(folder, "write"):
        folder.mkdir(parents=True, exist_ok=True)
        ours = (folder / SETTINGS).is_file() and b'"written_by": "fewsound' in (folder / SETTINGS).read_bytes()
        if not ours and visible_entries(folder):
            raise FewsoundError(f"{folder}: holds other files; name a new or empty folder")
        if ours and not overwrite:
            with naming_damage(str(folder)):
                record = json.loads((folder / SETTINGS).read_bytes())
                changed = [name for name, value in asked.items() if record["asked"].get(name) != value]
            if not changed:
                return record
            # A run refused before its first validation holds no work.
            if "files" in record or any((folder / CHECKPOINTS).glob("*.safetensors")):
                raise FewsoundError(
                    f"{folder}: holds a run with another {', '.join(changed)}; name a new folder, or pass --overwrite"
                )
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    record = {"format_version": FORMAT_VERSION, "written_by": f"fewsound {__version__}", "asked": asked}
    write_record(folder, record)
    return record

"""Events written to a folder, in one annotation file for each recording."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from fewsound.cli.results import check_output
from fewsound.common.files import atomic_write

_ENDINGS = {"audacity": ".txt", "raven": ".Table.1.selections.txt"}


def names_a_folder(output: Path, format: str, recordings: int) -> bool:
    is_new_folder = format == "audacity" and recordings > 1 and not output.suffix and not output.exists()
    return format in _ENDINGS and (output.is_dir() or is_new_folder)


class AnnotationFolder:
    """Its subfolders mirror the recordings', so that `north/0001.wav` and `south/0001.wav` each get a file."""

    def __init__(self, folder: Path, format: str, recordings: Sequence[Path]) -> None:
        whole = {path: Path(os.path.abspath(path)) for path in recordings}  # noqa: PTH100 (links stay as named)
        top = os.path.commonpath([path.parent for path in whole.values()])
        stems = Counter(str(path.with_suffix("")).casefold() for path in set(whole.values()))
        self.files: dict[Path, Path] = {}
        for recording, path in whole.items():
            name = path.stem if stems[str(path.with_suffix("")).casefold()] == 1 else path.name
            self.files[recording] = folder / path.parent.relative_to(top) / f"{name}{_ENDINGS[format]}"

    def check(self, overwrite: bool, inputs: Sequence[object]) -> None:
        for file in self.files.values():
            check_output(file, overwrite, inputs)

    def write(self, recording: Path, lines: Iterable[str]) -> None:
        with atomic_write(self.files[recording]) as file:
            file.writelines(line.encode(errors="backslashreplace") for line in lines)

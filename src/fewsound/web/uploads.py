"""Uploaded audio, as files that last for one request."""

import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException, UploadFile

from fewsound.audio.probing import seconds_of
from fewsound.common.errors import FewsoundError, naming_os_errors

MOST_SECONDS, MOST_EXAMPLE_SECONDS = 3 * 3600.0, 600.0
_TEMPORARY = "the server's temporary folder"


@dataclass(frozen=True)
class Uploads:
    paths: list[Path]
    names: list[str]

    def named(self, message: str) -> str:
        """With each temporary path replaced by the name that its sender knows."""
        for path, name in zip(self.paths, self.names, strict=True):
            message = message.replace(str(path), name)
        return message


@contextmanager
def received(
    files: Sequence[UploadFile], most_seconds: float, most_seconds_each: float = math.inf
) -> Iterator[Uploads]:
    """The sender's file names are kept as text, and never used as paths."""
    with naming_os_errors(_TEMPORARY, "write"):
        temporary = tempfile.TemporaryDirectory(prefix="fewsound-")
    with temporary as folder:
        names = [re.split(r"[\\/]", file.filename or "")[-1][:200] or "upload" for file in files]
        uploads, total = Uploads([Path(folder, f"{number}.upload") for number in range(len(files))], names), 0.0
        for file, path, name in zip(files, uploads.paths, names, strict=True):
            with naming_os_errors(_TEMPORARY, "write"), path.open("wb") as copy:
                shutil.copyfileobj(file.file, copy, 1 << 20)
            try:
                seconds = seconds_of(path, min(most_seconds, most_seconds_each))
            except FewsoundError:  # reading it will say why
                continue
            total += seconds
            if seconds > most_seconds_each:
                raise HTTPException(413, f"{name}: lasts over {most_seconds_each / 60:g} minutes; use the command line")
            if total > most_seconds:
                raise HTTPException(
                    413, f"the audio lasts over {most_seconds / 60:g} minutes in all; use the command line"
                )
        try:
            yield uploads
        except FewsoundError as error:
            raise FewsoundError(uploads.named(str(error))) from error

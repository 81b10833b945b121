"""Uploaded audio, as files that last for one request."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException, UploadFile

from fewsound.audio.probing import seconds_of
from fewsound.common.errors import FewsoundError

MOST_SECONDS, MOST_EXAMPLE_SECONDS = 3 * 3600.0, 600.0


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
def received(files: Sequence[UploadFile], most_seconds: float) -> Iterator[Uploads]:
    """The sender's file names are kept as text, and never used as paths."""
    with tempfile.TemporaryDirectory(prefix="fewsound-") as folder:
        names = [re.split(r"[\\/]", file.filename or "")[-1][:200] or "upload" for file in files]
        uploads, seconds = Uploads([Path(folder, f"{number}.upload") for number in range(len(files))], names), 0.0
        for file, path in zip(files, uploads.paths, strict=True):
            with path.open("wb") as copy:
                shutil.copyfileobj(file.file, copy, 1 << 20)
            try:
                seconds += seconds_of(path, most_seconds)
            except FewsoundError:  # reading it will say why
                continue
            if seconds > most_seconds:
                raise HTTPException(413, f"the audio lasts over {most_seconds / 60:g} minutes; use the command line")
        try:
            yield uploads
        except FewsoundError as error:
            raise FewsoundError(uploads.named(str(error))) from error

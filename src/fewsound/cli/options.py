"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

Encoder = Annotated[
    str | None, Parameter(help="`whisper-tiny` (the default), `whisper-base`, `whisper-small` or `builtin`.")
]
Kind = Annotated[
    Literal["auto", "sounds", "voices", "words"] | None,
    Parameter(help="What tells the classes apart. By default it is decided from the examples."),
]
Head = Annotated[str | None, Parameter(help="`prototype` (the default) or `neighbours`.")]
Channel = Annotated[int | None, Parameter(help="Use one channel, counting from 1, in place of the mix of all.")]
Workers = Annotated[int | None, Parameter(help="Threads to use; by default, one per core.")]
ClosedSet = Annotated[bool, Parameter(help="Take every sound for one of the classes; never answer `unknown`.")]
Overwrite = Annotated[bool, Parameter(alias="--force", help="Replace the output if it exists.")]
Output = Annotated[Path, Parameter(alias="-o")]
OptionalOutput = Annotated[Path | None, Parameter(alias="-o")]
Audio = Annotated[list[Path], Parameter(help="Audio files, or folders of them.")]
Report = Literal["table", "json"]


def given(**settings: object) -> dict[str, Any]:
    """The settings that the user gave, leaving the others to the library's defaults."""
    return {name: value for name, value in settings.items() if value is not None}

"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from cyclopts import Parameter

from fewsound.common.errors import FewsoundError

if TYPE_CHECKING:
    from fewsound.corpus import Table

T = TypeVar("T")

Encoder = Annotated[
    str | None,
    Parameter(
        help="`default` (`builtin` for sounds, `whisper-tiny` for speech), one of those, `whisper-base`, "
        "`whisper-small`, a trained folder, an `.onnx` or `.tflite` file, or a `transformers` model."
    ),
]
Kind = Annotated[
    Literal["auto", "sounds", "voices", "words"] | None,
    Parameter(help="What tells the classes apart. By default it is decided from the examples."),
]
Head = Annotated[
    str | None,
    Parameter(help="`prototype` (the default), `neighbours`, `gnn`, `mean`, `trimmed`, or a trained folder."),
]
Slowdown = Annotated[
    float | None,
    Parameter(
        help="Hear the examples' classes this many times slower, from 0.0625 to 32. By default each gets its own speed."
    ),
]
Anomalies = Annotated[bool, Parameter(help="Also report the stretches that are none of the classes, as `anomaly`.")]
Channel = Annotated[int | None, Parameter(help="Use one channel, counting from 1, in place of the mix of all.")]
Workers = Annotated[int | None, Parameter(help="Threads to use; by default, one per core.")]
ClosedSet = Annotated[bool, Parameter(help="Take every sound for one of the classes; never answer `unknown`.")]
Overwrite = Annotated[bool, Parameter(alias="--force", help="Replace the output if it exists.")]
Output = Annotated[Path, Parameter(alias="-o")]
ResumableOutput = Annotated[Path | None, Parameter(alias="-o", help="Write to this file. A killed run resumes.")]
ModelOrExamples = Annotated[
    Path, Parameter(help="A model file, or examples to enrol first: class folders, a table, or annotations.")
]
Column = Annotated[
    list[str] | None,
    Parameter(
        help="Which heading of a table holds the `path`, `label`, `start`, `end`, `duration`, `offset`, `low`, "
        "`high`, `channel`, `group` or `split`, such as `label=Art` or `start=Anfang [ms]`. Repeat it for more."
    ),
]
Threshold = Annotated[
    list[str] | None,
    Parameter(
        help="From 0 to 1; by default 0.55. Higher gives fewer false alarms, lower fewer misses. "
        "`owl=0.8` sets one class."
    ),
]
Unlabeled = Annotated[
    list[Path] | None, Parameter(alias="--unlabelled", help="Unlabelled recordings from the same place, to learn from.")
]
Ray = Annotated[
    str | None, Parameter(help="Spread the files over the Ray cluster at this address, or a new `local` one.")
]
TimePattern = Annotated[
    str | None, Parameter(help="How files' names give their start, such as `%d%m%y_%H%M`, if not year first.")
]
TimeZone = Annotated[
    str | None,
    Parameter(allow_leading_hyphen=True, help="Of times that state none: `UTC`, `-05:00` or `Europe/Oslo`."),
]
Device = Annotated[Literal["cpu", "cuda"], Parameter(help="Where the encoder runs.")]
HybridWeight = Annotated[float, Parameter(help="The posterior's share in the hybrid confidence.")]
Audio = Annotated[list[Path], Parameter(help="Audio files, or folders of them.")]
AudioOrIndex = Annotated[list[Path], Parameter(help="Audio files, folders of them, or an index.")]
Report = Literal["table", "json"]


def given(**settings: object) -> dict[str, Any]:
    """The settings that the user gave, leaving the others to the library's defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def thresholds(written: list[str] | None) -> dict[str, float] | None:
    parsed = {}
    for item in written or []:
        label, _, value = item.rpartition("=")
        try:
            parsed[label.strip() or "*"] = float(value.replace(",", "."))
        except ValueError as error:
            raise FewsoundError(f"--threshold takes a number such as 0.8, or CLASS=0.8, not {item!r}") from error
    return parsed or None


def table(path: Path, written: list[str] | None) -> "Path | Table":
    """`path` with the columns that `--column` named."""
    if not written:
        return path
    from fewsound.corpus import Table

    columns = {}
    for item in written:
        role, equals, heading = item.partition("=")
        if not equals:
            raise FewsoundError(f"--column takes what a column holds and its heading, such as label=Art, not {item!r}")
        columns[role.strip().lower()] = heading
    return Table(path, **columns)


def on_device(command: Callable[..., T]) -> Callable[..., T]:
    """Gives a command the option `--device`."""

    @wraps(command)
    def run(*arguments: Any, device: str = "cpu", **settings: Any) -> T:
        from fewsound.common.runtime import use_device

        with use_device(device):
            return command(*arguments, **settings)

    signature = inspect.signature(command)
    option = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default="cpu", annotation=Device)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"device": Device}
    return run

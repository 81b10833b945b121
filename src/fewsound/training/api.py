"""`train`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewsound.common.errors import FewsoundError, require_extra
from fewsound.common.files import PathLike, as_path
from fewsound.common.locking import exclusive
from fewsound.common.trained import ENCODER, SETTINGS, digest
from fewsound.corpus import Clip, Examples, read_corpus
from fewsound.training.features import identify
from fewsound.training.folder import WEIGHTS, TrainingResult, claim
from fewsound.training.settings import Settings


def train(
    corpus: Examples, output: PathLike | None = None, *, device: str = "auto", overwrite: bool = False, **settings: Any
) -> TrainingResult:
    """Train an encoder or a head, and write a folder that `enroll` and `evaluate` take as `encoder` or `head`.

    Called again with the same arguments, an interrupted run resumes, and a finished one returns at once.

    Args:
        corpus: Anything that `enroll` takes. Its `test` split, if any, is not touched.
        output: The folder to write; by default one under `runs/`, named after the settings.
        device: `cpu`, `cuda`, `mps` or another PyTorch device. `auto` takes CUDA where there is one.
        overwrite: Start again, replacing the run in `output`.
        settings: `method`, `network`, `episodes` and the others of `fewsound.training.settings.Settings`.
    """
    chosen = Settings.of(**settings).completed()
    require_extra("train", "torch", "matplotlib")
    clips = read_corpus(corpus)
    folder = as_path(output) if output is not None else Path("runs") / run_name(clips, chosen)
    return train_clips(clips, folder, chosen, device, overwrite)


def run_name(clips: Sequence[Clip], settings: Settings) -> str:
    return f"{settings.method}-{digest(repr((identify(clips), settings)).encode())[:8]}"


def _check_not_input(folder: Path, settings: Settings) -> None:
    """A run replaces its folder's encoder and weights, so it cannot start from them."""
    for given, written in (
        (settings.encoder, folder),
        (settings.encoder, folder / ENCODER),
        (settings.weights, folder / WEIGHTS),
    ):
        if given and written.exists() and as_path(given).resolve() == written.resolve():
            raise FewsoundError(f"{written}: is also an input; choose another folder for the output")


def train_clips(
    clips: Sequence[Clip],
    folder: Path,
    settings: Settings,
    device: str,
    overwrite: bool = False,
    features: Path | None = None,
) -> TrainingResult:
    from fewsound.training.precision import choose_device, has_fast_bfloat16
    from fewsound.training.run import run_training

    _check_not_input(folder, settings)
    place = choose_device(device)
    with exclusive(folder / SETTINGS, wait=False):
        record = claim(folder, settings, identify(clips), overwrite)
        if "files" in record:
            return TrainingResult.of(folder, record)
        if settings.precision == "auto":
            settings = replace(settings, precision="bfloat16" if has_fast_bfloat16(place) else "float32")
        return run_training(clips, folder, settings, record, place, features)

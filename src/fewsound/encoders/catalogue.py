"""Encoders by name, or from a trained folder."""

import os
import re
from pathlib import Path

from fewsound.common.errors import FewsoundError, check_choice, require_extra
from fewsound.common.files import PathLike, as_path
from fewsound.common.runtime import current_device
from fewsound.common.trained import Trained, naming_damage
from fewsound.encoders.all_kinds import AllKinds
from fewsound.encoders.base import Encoder
from fewsound.encoders.foreign import as_stored
from fewsound.encoders.kept import shipped_base
from fewsound.encoders.projected import DEFAULT_ENCODER, KINDS, one_kind
from fewsound.encoders.trained import AdaptedEncoder, BasedEncoder, NetworkEncoder
from fewsound.encoders.whisper_weights import REVISIONS

SHIPPED = (DEFAULT_ENCODER, "builtin", *REVISIONS)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
EncoderLike = PathLike | Encoder | Trained


def open_encoder(encoder: EncoderLike, kind: str) -> Encoder:
    """As `load_encoder`, but `auto` stays open, to be settled from labelled examples."""
    check_choice("kind", kind, ("auto", *KINDS))
    if isinstance(encoder, str) and encoder in SHIPPED:
        return AllKinds(encoder, current_device()) if kind == "auto" else one_kind(encoder, kind, current_device())
    if isinstance(encoder, Encoder):
        opened = encoder
    elif isinstance(encoder, Trained):
        opened = _trained_encoder(encoder)
    else:
        opened = _from_path(as_path(encoder), None if kind == "auto" else kind)
    if kind != "auto" and opened.kind not in (None, kind):
        raise FewsoundError(f"the encoder is {opened.title}, but the kind given is {kind}")
    return opened


def _from_path(path: Path, kind: str | None) -> Encoder:
    if path.suffix.lower() in (".onnx", ".tflite"):
        from fewsound.encoders.published.encoder import open_file

        return open_file(path)
    if path.suffix.lower() in (".pth", ".pt", ".safetensors"):
        require_extra("train", "torch")
        from fewsound.encoders.soundnet_file import SoundNetEncoder

        return SoundNetEncoder(path)
    is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
    if is_folder and not (path / "config.json").exists():
        return _trained_encoder(Trained.read(path))
    # A mistyped folder is not sent to the hub.
    if not is_folder and (not _HUB_NAME.fullmatch(path.as_posix()) or path.parent.is_dir()):
        raise FewsoundError(
            f"unknown encoder {str(path)!r}; choose from {', '.join(SHIPPED)}, or name a trained folder, "
            "an ONNX or .tflite file, or a transformers model such as facebook/wav2vec2-base-960h"
        )
    require_extra("hub", "torch", "transformers")
    from fewsound.encoders.transformers_model import TransformersEncoder

    return TransformersEncoder(str(path.resolve()) if is_folder else path.as_posix(), kind)


def _trained_encoder(trained: Trained) -> Encoder:
    """For a folder that holds only a head, the encoder that it was trained on."""
    with naming_damage(trained.name):
        if trained.record["base"] is None:
            return NetworkEncoder(trained)
        base = shipped_base(trained) or _other_base(trained)
        if not trained.record["encoder"]:
            return base
        return (BasedEncoder if trained.record["settings"]["network"] == "builtin" else AdaptedEncoder)(trained, base)


def _other_base(trained: Trained) -> Encoder:
    """Another trained folder, of which this one keeps a copy, or the user's own model, which may have been replaced."""
    recorded = trained.record["base"]
    if inner := trained.base():
        return _trained_encoder(inner)
    base = as_stored(open_encoder(recorded["name"], recorded["kind"] or "auto"), recorded["fingerprint"])
    if base.fingerprint != recorded["fingerprint"]:
        raise FewsoundError(
            f"{trained.name}: was trained on another version of {base.title}; put that back, or train it again"
        )
    return base


def load_encoder(encoder: EncoderLike = DEFAULT_ENCODER, kind: str | None = None) -> Encoder:
    """Load an encoder, downloading its weights the first time.

    Args:
        encoder: `default`, `builtin`, `whisper-tiny`, `whisper-base`, `whisper-small`, a folder written by `train`,
            an ONNX or `.tflite` file, SoundNet's weights, or a `transformers` model by its hub name or folder.
        kind: `sounds`, `voices` or `words`. With no examples to decide from, None and `auto` mean `sounds`.
    """
    undecided = kind in (None, "auto") and isinstance(encoder, str) and encoder in SHIPPED
    return open_encoder(encoder, "sounds" if undecided else kind or "auto")

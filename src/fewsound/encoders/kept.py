"""The copy of a shipped encoder that a trained folder keeps, so that no later release can orphan it."""

from collections.abc import Mapping

from fewsound.common.runtime import current_device
from fewsound.common.trained import ENCODER, HEAD, Trained
from fewsound.encoders.base import Encoder
from fewsound.encoders.first_release import MappedKind, first_release_files, is_first_release, map_name
from fewsound.encoders.projected import OneKind, one_kind


def files_to_keep(base: Encoder) -> Mapping[str, bytes]:
    return base.stored if isinstance(base, OneKind) else base.files


def shipped_base(trained: Trained) -> OneKind | None:
    """The shipped encoder that a folder was trained on, if it was trained on one."""
    recorded, files = trained.record["base"], trained.base_files()
    name, kind = recorded["name"], recorded["kind"]
    if is_first_release(recorded["fingerprint"], name, kind):
        if _reads_only_cosines(trained):
            return one_kind(name, kind, current_device())
        files = first_release_files(name, kind)
    if f"{name}.{kind}.safetensors" not in files:
        return None
    if trained.record["settings"]["network"] == "builtin":
        files[f"{name}.{kind}.onnx"] = trained.files[ENCODER]
    return (MappedKind if map_name(name, kind) in files else OneKind)(name, kind, current_device(), files)


def _reads_only_cosines(trained: Trained) -> bool:
    record = trained.record
    return (
        HEAD in trained.files
        and not record["encoder"]
        and (record["head"], record["settings"]["form"]) == ("gnn", "relative")
    )

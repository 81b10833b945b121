"""Encoders by name."""

from fewsound.common.errors import FewsoundError, check_choice
from fewsound.encoders.base import Encoder
from fewsound.encoders.projected import KINDS, AllKinds, one_kind
from fewsound.encoders.whisper_weights import REVISIONS

DEFAULT_ENCODER = "whisper-tiny"
SHIPPED = (*REVISIONS, "builtin")


def open_encoder(encoder: str | Encoder, kind: str) -> Encoder:
    """As `load_encoder`, but `auto` stays open, to be settled from labelled examples."""
    check_choice("kind", kind, ("auto", *KINDS))
    if isinstance(encoder, Encoder):
        if kind != "auto" and encoder.kind not in (None, kind):
            raise FewsoundError(f"the encoder was loaded for {encoder.kind}, but the kind given is {kind}")
        return encoder
    check_choice("encoder", encoder, SHIPPED)
    return AllKinds(encoder) if kind == "auto" else one_kind(encoder, kind)


def load_encoder(encoder: str | Encoder = DEFAULT_ENCODER, kind: str | None = None) -> Encoder:
    """Load an encoder, downloading its weights the first time.

    Args:
        encoder: `whisper-tiny`, `whisper-base`, `whisper-small` or `builtin`.
        kind: `sounds`, `voices` or `words`. With no examples to decide from, None and `auto` mean `sounds`.
    """
    default = "auto" if isinstance(encoder, Encoder) else "sounds"
    return open_encoder(encoder, default if kind is None or kind == "auto" else kind)

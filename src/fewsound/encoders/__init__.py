"""A clip to a vector."""

from fewsound.encoders.all_kinds import AllKinds
from fewsound.encoders.base import Encoder
from fewsound.encoders.catalogue import SHIPPED, EncoderLike, load_encoder, open_encoder
from fewsound.encoders.embedding import Embeddings, embed
from fewsound.encoders.projected import DEFAULT_ENCODER, KINDS

__all__ = [
    "DEFAULT_ENCODER",
    "KINDS",
    "SHIPPED",
    "AllKinds",
    "Embeddings",
    "Encoder",
    "EncoderLike",
    "embed",
    "load_encoder",
    "open_encoder",
]

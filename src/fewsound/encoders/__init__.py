"""A clip to a vector."""

from fewsound.encoders.base import Encoder
from fewsound.encoders.catalogue import DEFAULT_ENCODER, load_encoder, open_encoder
from fewsound.encoders.embedding import Embeddings, embed
from fewsound.encoders.projected import KINDS, AllKinds

__all__ = [
    "DEFAULT_ENCODER",
    "KINDS",
    "AllKinds",
    "Embeddings",
    "Encoder",
    "embed",
    "load_encoder",
    "open_encoder",
]

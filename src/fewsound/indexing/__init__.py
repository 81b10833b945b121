"""An archive's index: its recordings, their stored frames and people's decisions, and the scorer's way through it."""

from fewsound.indexing.catalogue import Recording
from fewsound.indexing.decisions import Decision
from fewsound.indexing.index import Index, is_index, sources_of

__all__ = ["Decision", "Index", "Recording", "is_index", "sources_of"]

"""Folders, mappings and tables to one `Clip` record; seeded episodes."""

from fewsound.corpus.clip import OTHER, Clip
from fewsound.corpus.columns import Table
from fewsound.corpus.episodes import Episodes, EpisodeSampler
from fewsound.corpus.reading import Examples, read_corpus, select_split

__all__ = ["OTHER", "Clip", "EpisodeSampler", "Episodes", "Examples", "Table", "read_corpus", "select_split"]

"""Support and query vectors to class probabilities, batched over episodes."""

from fewsound.heads.base import Head, Verdict
from fewsound.heads.catalogue import HeadLike, load_head, open_pair
from fewsound.heads.task import Bank, Supports, Task

__all__ = ["Bank", "Head", "HeadLike", "Supports", "Task", "Verdict", "load_head", "open_pair"]

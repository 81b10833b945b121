"""Support and query vectors to class probabilities, batched over episodes."""

from fewsound.heads.base import Head
from fewsound.heads.catalogue import DEFAULT_HEAD, load_head
from fewsound.heads.task import Bank, SupportSet, Task

__all__ = ["DEFAULT_HEAD", "Bank", "Head", "SupportSet", "Task", "load_head"]

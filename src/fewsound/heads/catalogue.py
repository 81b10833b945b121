"""Heads by name."""

from fewsound.common.errors import check_choice
from fewsound.heads.base import Head
from fewsound.heads.neighbours import NeighboursHead
from fewsound.heads.prototype import PrototypeHead

DEFAULT_HEAD = "prototype"
_HEADS: dict[str, type[Head]] = {"prototype": PrototypeHead, "neighbours": NeighboursHead}


def load_head(head: str | Head) -> Head:
    if isinstance(head, Head):
        return head
    head = "neighbours" if head == "neighbors" else head
    check_choice("head", head, _HEADS)
    return _HEADS[head]()

"""Heads by name or from a trained folder, and the encoder that goes with them."""

import os
from pathlib import Path

from fewsound.common.errors import FewsoundError
from fewsound.common.files import PathLike, as_path
from fewsound.common.runtime import Network
from fewsound.common.trained import HEAD, Trained, naming_damage
from fewsound.encoders import DEFAULT_ENCODER, SHIPPED, Encoder, EncoderLike, open_encoder
from fewsound.encoders.foreign import as_stored
from fewsound.heads.base import Head
from fewsound.heads.graph import GraphHead
from fewsound.heads.matching import MatchingHead
from fewsound.heads.neighbours import NeighboursHead
from fewsound.heads.prototype import EuclideanHead, MeanHead, PrototypeHead, TrimmedHead
from fewsound.heads.relation import RelationHead

SHIPPED_GRAPH = Path(__file__).with_name("weights") / "gnn.onnx"
HeadLike = PathLike | Head | Trained
PLAIN_HEADS: dict[str, type[Head]] = {
    head.name: head for head in (PrototypeHead, NeighboursHead, MeanHead, TrimmedHead, EuclideanHead, MatchingHead)
}


def load_head(head: HeadLike) -> Head:
    if isinstance(head, Head):
        return head
    if isinstance(head, Trained):
        return _trained_head(head)
    if head == "gnn":
        return GraphHead(Network(SHIPPED_GRAPH.read_bytes()), "relative", attends=True)
    if plain := PLAIN_HEADS.get("neighbours" if head == "neighbors" else str(head)):
        return plain()
    if os.path.isdir(as_path(head)):  # noqa: PTH112 (never raises)
        return _trained_head(Trained.read(as_path(head)))
    raise FewsoundError(
        f"unknown head {str(head)!r}; choose from {', '.join(PLAIN_HEADS)}, gnn, or name a trained folder"
    )


def _trained_head(trained: Trained) -> Head:
    with naming_damage(trained.name):
        name, settings = trained.record["head"], trained.record["settings"]
        head: Head
        if name == "gnn":
            head = GraphHead(trained.network(HEAD), settings["form"], settings["attention"] != "none")
        elif name == "relation":
            head = RelationHead(trained.network(HEAD))
        else:
            head = NeighboursHead(settings["positives"]) if name == "neighbours" else PLAIN_HEADS[name]()
    head.trained = trained
    return head


def open_pair(encoder: EncoderLike | None, kind: str, head: HeadLike | None) -> tuple[Encoder, Head]:
    """A trained folder given as only the encoder, or only the head, supplies the other too."""
    if (
        head is None
        and isinstance(encoder, str | os.PathLike)
        and encoder not in SHIPPED
        and Trained.is_in(as_path(encoder))
    ):
        head = encoder
    chosen = None if head is None else load_head(head)
    origin = chosen.trained if chosen else None
    if origin and kind == "auto" and HEAD in origin.files and origin.record["encoder"] is None:
        kind = origin.record["base"]["kind"] or "auto"
    opened = open_encoder(encoder or origin or DEFAULT_ENCODER, kind)
    if chosen is None:
        return opened, load_head(opened.trained or "prototype")
    if origin and HEAD in origin.files:
        under = open_encoder(origin, "auto")
        # The head's folder keeps the version of a shipped encoder that it knows.
        named = encoder in SHIPPED and under.kind == opened.kind and encoder in (DEFAULT_ENCODER, under.name)
        opened = under if named else as_stored(opened, under.fingerprint)
        if opened.fingerprint != under.fingerprint:
            raise FewsoundError(
                f"{origin.name}: this head was trained on {under.title}, and cannot judge the vectors of "
                f"{opened.title}; leave out --encoder and --kind"
            )
    return opened, chosen

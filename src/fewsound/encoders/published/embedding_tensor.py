"""Which of a network's tensors is its embedding. Most published files give only their classes' scores."""

import re
from itertools import takewhile

from fewsound.common.errors import FewsoundError, warn
from fewsound.encoders.published.network import NetworkFile, Role, Tensor

_EMBEDDING_NAMES = ("emb", "feat|vector|pooler|latent")  # the surest first
_FRONT_END_NAMES = re.compile("spectr|mel|fbank", re.IGNORECASE)
_UNPOOLED_NAMES = re.compile("spatial|frame|patch|map|token", re.IGNORECASE)
_SCORE_NAMES = re.compile("logit|score|prob|class|label|pred", re.IGNORECASE)
# Designers give embeddings round widths, while classes come in any number.
_ROUND_WIDTH, _MANY_CLASSES = 32, 500


def embedding_tensor(network: NetworkFile, asked: str | None, is_classifier: bool) -> Tensor:
    """The tensor asked for; else an output named like an embedding; else what a classifier's head reads."""
    if asked is not None:
        if asked not in network.tensors:
            raise FewsoundError(f"has no output or tensor {asked!r}; its outputs are {', '.join(network.outputs)}")
        return network.tensors[asked]
    if named := _named_like_embeddings(network):
        return network.outputs[named[0]]
    for name in network.outputs:
        if (tensor := _before_scores(network, name, is_classifier)) is not None:
            return tensor
    others = [name for name in network.outputs if not _SCORE_NAMES.search(name)]
    chosen = (others or list(network.outputs))[0]
    if len(others) != 1:
        warn(
            f"{network.path}: none of its outputs is clearly an embedding, so {chosen!r} is used; "
            f'to choose, write {{"output": "NAME"}} in {network.path.with_suffix(".json")}'
        )
    return network.outputs[chosen]


def _named_like_embeddings(network: NetworkFile) -> list[str]:
    names = [
        name
        for pattern in _EMBEDDING_NAMES
        for name in network.outputs
        if re.search(pattern, name, re.IGNORECASE) and not _FRONT_END_NAMES.search(name)
    ]
    return sorted(names, key=lambda name: bool(_UNPOOLED_NAMES.search(name) or _SCORE_NAMES.search(name)))


def _before_scores(network: NetworkFile, name: str, is_classifier: bool) -> Tensor | None:
    """If this output holds scores, the last pooling before them or, without one, their dense layer's input."""
    trunk = network.trunk(network.outputs[name])
    tail = list(takewhile(lambda layer: layer.role in (Role.SQUASHING, Role.PASSING, Role.POOLING), trunk))
    body = trunk[len(tail) :]
    pooled = [layer.outputs[0] for layer in body if layer.role is Role.POOLING]
    has_scores = bool(_SCORE_NAMES.search(name)) or any(layer.role is Role.SQUASHING for layer in tail)
    if not body or body[0].role is not Role.DENSE:
        return pooled[0] if pooled and has_scores else None
    width = network.widths.get(network.outputs[name]) or network.widths.get(body[0].outputs[0]) or 1
    if has_scores or (width % _ROUND_WIDTH and (is_classifier or pooled or width > _MANY_CLASSES)):
        return pooled[0] if pooled else body[0].inputs[0]
    return None

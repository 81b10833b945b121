"""A network and a method, as one module."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewsound.common.arrays import Floats
from fewsound.common.files import as_path
from fewsound.encoders.networks.base import Embedder, Frozen
from fewsound.encoders.networks.pretrained import load_pretrained
from fewsound.encoders.networks.soundnet import SoundNet
from fewsound.encoders.networks.vggish import VGGish
from fewsound.training.data import Batch
from fewsound.training.methods.base import Episode, Method
from fewsound.training.methods.etm import EpisodicTripletMining
from fewsound.training.methods.gnn import GraphMethod
from fewsound.training.methods.matching import Matching
from fewsound.training.methods.prototypical import Prototypical
from fewsound.training.methods.pseudo_labels import with_pseudo_labels
from fewsound.training.methods.relation import Relation
from fewsound.training.methods.triplet import AllTriplets
from fewsound.training.networks.adapter import Adapter
from fewsound.training.networks.conv_attention import ConvAttention
from fewsound.training.networks.tuned import TunedBuiltin
from fewsound.training.settings import Settings

_METHODS: dict[str, type[Method]] = {
    "etm": EpisodicTripletMining,
    "triplet": AllTriplets,
    "prototypical": Prototypical,
    "matching": Matching,
    "relation": Relation,
    "gnn": GraphMethod,
}
_VALUES_AT_ONCE = 1 << 21


def _network(settings: Settings, input_size: int) -> Embedder:
    match settings.network:
        case "conv-attention":
            return ConvAttention(settings.width)
        case "vggish":
            return VGGish(settings.width, from_scratch=not settings.weights)
        case "soundnet":
            return SoundNet()
        case "builtin":
            return TunedBuiltin(settings.kind or "sounds")
        case "adapter":
            return Adapter(input_size)
    return Frozen(input_size)


class Learner(nn.Module):
    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.settings = settings
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            self.network = _network(settings, input_size)
            self.method = _METHODS[settings.method](settings, self.network.dimensions)
        if settings.weights:
            load_pretrained(self.network, as_path(settings.weights))
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, inputs: Tensor) -> Tensor:
        """Inputs to vectors. Only the network's training steps run in bfloat16; distances never do."""
        exact = self.settings.frozen or self.settings.network == "builtin"  # whose pooling takes small differences
        reduced = self.training and self.settings.precision == "bfloat16" and not exact
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=reduced):
            vectors = self.network(inputs.to(torch.bfloat16 if reduced else torch.float32)).float()
        return nn.functional.normalize(vectors, dim=-1) if self.method.normalised else vectors

    def loss(self, batch: Batch) -> Tensor:
        inputs = self._tensor(batch.inputs)
        return self.loss_of_vectors(self(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2]), batch)

    def loss_of_vectors(self, vectors: Tensor, batch: Batch) -> Tensor:
        sizes = [batch.labels.shape[1], batch.truth.shape[1]]
        supports, queries, unlabelled = vectors.split([*sizes, vectors.shape[1] - sum(sizes)], dim=1)
        episode = Episode(supports, self._tensor(batch.labels), queries, self._tensor(batch.truth))
        if unlabelled.shape[1]:
            episode = with_pseudo_labels(episode, unlabelled, self.settings.positives)
        return self.method.loss(episode)

    @torch.no_grad()
    def embed(self, inputs: np.ndarray, rows: np.ndarray) -> Floats:
        step = max(1, _VALUES_AT_ONCE // inputs[0].size)
        parts = (self(self._tensor(inputs[rows[start : start + step]])) for start in range(0, len(rows), step))
        return torch.cat(list(parts)).cpu().numpy()

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(np.asarray(array)).to(self.device)

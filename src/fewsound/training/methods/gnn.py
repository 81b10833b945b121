"""The attentional graph network: one query for each graph, and cross-entropy."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewsound.heads import Head
from fewsound.heads.graph import SLOTS, GraphHead
from fewsound.training.methods.base import Episode, Method
from fewsound.training.networks.graph_forms import PaperForm, RelativeForm
from fewsound.training.precision import as_function
from fewsound.training.settings import Settings


class GraphMethod(Method):
    head_name = "gnn"
    normalised = True

    def __init__(self, settings: Settings, dimensions: int) -> None:
        super().__init__(settings, dimensions)
        self._dimensions = dimensions
        paper = settings.form == "paper"
        self.form = PaperForm(dimensions, settings.attention) if paper else RelativeForm(settings.attention)

    def prepare(self, vectors: Tensor) -> None:
        if isinstance(self.form, PaperForm):
            self.form.prepare(functional.normalize(vectors, dim=-1))

    def loss(self, episode: Episode) -> Tensor:
        """The mean cross-entropy of each episode's first query."""
        nodes = torch.cat([episode.queries[:, :1], episode.supports], dim=1)
        members, truth = functional.one_hot(episode.labels, SLOTS).float(), episode.truth[:, 0]
        relative = isinstance(self.form, RelativeForm)
        if relative:  # the nearest class goes in the first slot, as `GraphHead` will put it
            order = self._log_odds(episode, members).argsort(dim=-1, descending=True)
            members, truth = (
                members.take_along_dim(order[:, None], dim=-1),
                order.argsort(dim=-1).gather(1, truth[:, None])[:, 0],
            )
            nodes = nodes @ nodes.transpose(1, 2)
        sharpness = [torch.full((len(nodes),), self.scale.sharpness, device=nodes.device)] if relative else []
        reduced = self.training and self.settings.precision == "bfloat16"
        with torch.autocast(nodes.device.type, torch.bfloat16, enabled=reduced):
            logits, weights = self.form(nodes, functional.pad(members, (0, 0, 1, 0)), *sharpness)
        if relative:
            logits = logits + self._log_odds(episode, members * (weights[:, :, None] + 1e-9))
        return functional.cross_entropy(logits, truth)

    def _log_odds(self, episode: Episode, weights: Tensor) -> Tensor:
        """By the cosine to each slot's weighted mean."""
        means = functional.normalize(weights.transpose(1, 2) @ episode.supports, dim=-1)
        cosines = (means @ episode.queries[:, 0, :, None])[..., 0]
        return (self.scale.sharpness * cosines).masked_fill(weights.sum(dim=1) == 0, -torch.inf)

    def head(self) -> Head:
        return GraphHead(as_function(self.form), self.settings.form, self.settings.attention != "none")

    def head_network(self) -> tuple[nn.Module, dict[str, Tensor], dict[str, list[int]]]:
        nodes = functional.normalize(
            torch.randn(3, 9, self._dimensions, generator=torch.Generator().manual_seed(0)), dim=-1
        )
        members = functional.pad(torch.eye(SLOTS)[torch.arange(8) % 4], (0, 0, 1, 0)).repeat(3, 1, 1)
        if isinstance(self.form, PaperForm):
            return self.form, {"nodes": nodes, "members": members}, {"nodes": [0, 1], "members": [0, 1]}
        example = {"nodes": nodes @ nodes.transpose(1, 2), "members": members, "sharpness": torch.full((3,), 20.0)}
        return self.form, example, {"nodes": [0, 1, 2], "members": [0, 1], "sharpness": [0]}

from math import exp, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import plain_triplet_loss

from fewsound.encoders.base import CosineScale
from fewsound.heads import Supports
from fewsound.training.learner import Learner
from fewsound.training.methods.base import Episode
from fewsound.training.methods.pseudo_labels import with_pseudo_labels
from fewsound.training.settings import Settings


def method(name, dimensions=1, **settings):
    network = "none" if name == "gnn" else "adapter"
    return Learner(Settings(method=name, network=network, **settings).completed(), dimensions).method


def on_a_line(supports, labels, queries, truth):
    points = [torch.tensor(own, dtype=torch.float32)[None, :, None] for own in (supports, queries)]
    return Episode(points[0], torch.tensor([labels]), points[1], torch.tensor([truth]))


def test_episodic_triplet_loss_by_hand():
    # For the query at 0: positives 1, 2, 3, 9 → 14/3; negatives 2, 3, 4, 5, 6, 20 → 4. The one at 20 is easy.
    episode = on_a_line([1, 2, 3, 9, -2, -3, -4, -5, -6, 20], [0] * 4 + [1] * 5 + [2], [0, 20], [0, 2])
    assert method("etm").loss(episode).item() == pytest.approx(14 / 3 - 4 + 0.3, abs=1e-5)
    assert method("etm", positives=1, negatives=1, margin=1).loss(episode).item() == pytest.approx(9 - 2 + 1)


@given(st.integers(2, 5), st.integers(1, 6), st.integers(0, 99))
def test_episodic_triplet_loss_equals_the_plain_one(way, shot, seed):
    vectors = torch.randn(way * (shot + 2), 4, generator=torch.Generator().manual_seed(seed))
    parts = vectors[: way * shot], torch.arange(way).repeat(shot), vectors[way * shot :], torch.arange(way).repeat(2)
    assert method("etm").loss(Episode(*(part[None] for part in parts))).item() == pytest.approx(
        plain_triplet_loss(*parts).item(), abs=1e-3
    )


def test_the_gradient_is_finite_where_vectors_coincide():
    episode = on_a_line([1, 1], [0, 1], [1], [0])
    episode.queries.requires_grad_()
    method("etm").loss(episode).backward()
    assert episode.queries.grad.isfinite().all()


def test_baseline_losses_by_hand():
    episode = on_a_line([1, 3, -1], [0, 0, 1], [0.5], [0])
    assert method("prototypical").loss(episode).item() == pytest.approx(log(2))  # 1½ from both means
    assert method("matching").loss(episode).item() == pytest.approx(-log(2 * exp(0.5) / (2 * exp(0.5) + exp(-0.5))))
    # Anchor 1 lies 2 from the negative, anchor 3 lies 4, and anchor ½ lies 1½; two of the six triplets are violated.
    assert method("triplet").loss(episode).item() == pytest.approx(((2 - 2 + 0.3) + (2.5 - 1.5 + 0.3)) / 6, abs=1e-5)


def test_relation_module_is_an_mlp_on_the_concatenation():
    relation, episode = method("relation"), on_a_line([1, 3, -1], [0, 0, 1], [0.5], [0])
    module = relation.module
    first = torch.tensor([[0.5, 2], [0.5, -1]]) @ torch.cat([module.query.weight, module.prototype.weight], dim=1).T
    scores = module.rest(first + module.query.bias).sigmoid()[:, 0]
    assert relation.loss(episode).item() == pytest.approx(((scores[0] - 1) ** 2 + scores[1] ** 2).item() / 2)


def test_pseudo_labels_follow_the_vote_and_keep_their_gradients():
    unlabelled = torch.tensor([[[4.1], [9.0]]], requires_grad=True)
    episode = with_pseudo_labels(on_a_line([2, 3, 0, 4, 8, 9], [0, 0, 0, 1, 1, 1], [0], [0]), unlabelled, voters=3)
    assert episode.labels[0, 6:].tolist() == [0, 1] and episode.supports.requires_grad


@pytest.mark.parametrize(("name", "settings"), [("prototypical", {}), ("matching", {}), ("gnn", {"form": "relative"})])
def test_a_head_gives_the_probability_that_its_loss_trains(name, settings):
    vectors = torch.randn(6, 8, generator=torch.Generator().manual_seed(0))
    vectors = torch.nn.functional.normalize(vectors) if name == "gnn" else vectors
    own = method(name, 8, **settings).eval()
    for parameter in own.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    loss = own.loss(Episode(vectors[None, :5], torch.arange(5)[None], vectors[None, 5:], torch.tensor([[2]])))
    task = Supports.of(vectors[:5].numpy(), np.arange(5), CosineScale(10, 0.5, 0)).task(vectors[5:].numpy())
    assert -log(own.head().judge(task).probabilities[0, 0, 2]) == pytest.approx(loss.item(), abs=1e-3)

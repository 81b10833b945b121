"""The one training loop."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write
from fewsound.common.progress import track
from fewsound.training.data import Batch
from fewsound.training.learner import Learner

Metrics = dict[str, float | None]


@dataclass
class State:
    """`history` has one row per validation. `best` holds the weights of its best row."""

    history: list[Metrics] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    diverged_at: int | None = None

    @property
    def episode(self) -> int:
        return int(self.history[-1]["episode"] or 0)

    @property
    def best_row(self) -> Metrics:
        """The earliest of equals, so that training is kept only if it helps."""
        return max(self.history, key=lambda row: row["validation_accuracy"] or 0)


def snapshot(learner: Learner) -> dict[str, Tensor]:
    return {name: value.detach().cpu().contiguous().clone() for name, value in learner.state_dict().items()}


def make_optimiser(learner: Learner) -> torch.optim.Optimizer:
    return torch.optim.Adam(learner.parameters(), learner.settings.learning_rate or 0, fused=True)


def take_step(learner: Learner, optimiser: torch.optim.Optimizer, batch: Batch, episode: int) -> float:
    settings = learner.settings
    optimiser.param_groups[0]["lr"] = (settings.learning_rate or 0) / 2 ** (
        (episode - 1) // (settings.halve_every or 1)
    )
    optimiser.zero_grad()
    loss = learner.loss(batch)
    loss.backward()
    if learner.method.gradient_limit:
        torch.nn.utils.clip_grad_norm_(learner.parameters(), learner.method.gradient_limit)
    optimiser.step()
    return loss.item()


def run_loop(
    learner: Learner,
    batches: Callable[[int], Batch],
    validate: Callable[[Learner], Metrics],
    checkpoint: Path,
    report: Callable[[State], None],
) -> State:
    """Train, or go on from `checkpoint`, and leave the learner holding the best weights."""
    settings, optimiser = learner.settings, make_optimiser(learner)
    last = settings.episodes or 0
    state = _restore(checkpoint, learner, optimiser) if checkpoint.exists() else State()

    def validated(episode: int, losses: list[float]) -> bool:
        scores = validate(learner.eval())
        if not all(math.isfinite(value or 0) for value in scores.values()):
            return False
        state.history.append({"episode": episode, "step_loss": sum(losses) / len(losses) if losses else None} | scores)
        if state.best_row is state.history[-1]:
            state.best = snapshot(learner)
        _save(checkpoint, learner, optimiser, state)
        report(state)
        return True

    if not state.history and not validated(0, []):
        raise FewsoundError("the network's output is not finite before any training; check --weights")
    losses: list[float] = []
    for episode in track(range(state.episode + 1, last + 1), "Training", last, state.episode):
        losses.append(take_step(learner.train(), optimiser, batches(episode), episode))
        due = episode % (settings.validate_every or 1) == 0 or episode == last
        if not math.isfinite(losses[-1]) or (due and not validated(episode, losses)):
            state.diverged_at = episode
            break
        losses = [] if due else losses
    learner.eval().load_state_dict(state.best)
    return state


def _save(path: Path, learner: Learner, optimiser: torch.optim.Optimizer, state: State) -> None:
    tensors = {f"now/{name}": value for name, value in snapshot(learner).items()}
    tensors |= {f"best/{name}": value for name, value in state.best.items()}
    for name, parameter in learner.named_parameters():
        tensors |= {
            f"{key}/{name}": value.cpu().contiguous() for key, value in optimiser.state.get(parameter, {}).items()
        }
    with atomic_write(path) as file:
        file.write(save(tensors, {"history": json.dumps(state.history)}))


def _restore(path: Path, learner: Learner, optimiser: torch.optim.Optimizer) -> State:
    parts: dict[str, dict[str, Tensor]] = {"step": {}}
    try:
        with safe_open(path, "pt") as stored:
            history = json.loads(stored.metadata()["history"])
            for key in stored.keys():  # noqa: SIM118 (not a dictionary)
                part, _, name = key.partition("/")
                parts.setdefault(part, {})[name] = stored.get_tensor(key).clone()
    except (SafetensorError, OSError, ValueError) as error:
        raise FewsoundError(f"{path}: is damaged; pass --overwrite to start again") from error
    try:
        learner.load_state_dict(parts["now"])
    except RuntimeError as error:
        raise FewsoundError(
            f"{path}: was begun on another version of the encoder; pass --overwrite to start again"
        ) from error
    for name, parameter in learner.named_parameters():
        if name in parts["step"]:
            # The fused step needs each moment laid out in memory as its parameter is.
            moments = {key: torch.empty_like(parameter).copy_(parts[key][name]) for key in ("exp_avg", "exp_avg_sq")}
            optimiser.state[parameter] = moments | {"step": parts["step"][name].to(parameter.device)}
    return State(history, parts["best"])

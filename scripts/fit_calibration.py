"""Fit the calibrator: `python scripts/fit_calibration.py CORPORA [NETWORK ...]`.

It learns from simulated enrolments over many kinds of sound and background. `kind` chooses between voices and words,
`clips` says which class a clip is of and whether it is of any, and `event` judges the segments of a recording.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import load_file, save
from simulation.episodes import Round, kind_questions, rounds
from simulation.families import Material
from simulation.scenes import simulate_search
from simulation.worlds import recipes, worlds_of
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fewsound import show_progress
from fewsound.common.files import atomic_write
from fewsound.common.progress import note, track
from fewsound.scoring import calibrator

SEARCHES, KNOWN_SHARE, HIDDEN_SEGMENT_SHARE = 1200, 0.75, 0.15
BATCH = 1024


class Fitting(NamedTuple):
    """Chosen by the loss on simulations that were held out. `noise` is on the context, in its deviations."""

    hidden: int
    steps: int
    weight_decay: float
    noise: float


# Few searches stand behind each context of `event`, so the weights that it gives are held near their usual values.
FITTINGS = {
    "kind": Fitting(24, 2500, 0.5, 0.15),
    "classes": Fitting(48, 5000, 0.1, 0.1),
    "known": Fitting(48, 5000, 0.05, 0.1),
    "event": Fitting(24, 2500, 2.0, 1.2),
}
Table = dict[str, np.ndarray]
Layers = dict[str, Tensor]


def joined(tables: Iterable[Table]) -> Table:
    listed = list(tables)
    return {name: np.concatenate([table[name] for table in listed]) for name in listed[0]}


def standardising(values: np.ndarray, prefix: str = "") -> Layers:
    moments = {"mean": values.mean(axis=0), "deviation": np.maximum(values.std(axis=0), 0.02)}
    return {prefix + name: torch.tensor(moment, dtype=torch.float32) for name, moment in moments.items()}


def fit(name: str, tables: list[Table], first_outputs: Tensor, loss_of: Callable[[Layers, Layers], Tensor]) -> None:
    """Fit one network, and write it. `loss_of` gives the loss of each row of a batch from one of the tables."""
    torch.manual_seed(0)
    hidden, steps, weight_decay, context_noise = FITTINGS[name]
    context = np.concatenate([table["context"] for table in tables])
    fixed, is_a_flag = standardising(context), np.isin(context, (0, 1)).all(axis=0)
    noise = context_noise * fixed["deviation"] * torch.from_numpy(~is_a_flag)
    fixed |= standardising(tables[0]["evidence"], "evidence_") if "evidence" in tables[0] else {}
    size = len(fixed["mean"])
    weights = {"first": torch.randn(size, hidden) / size**0.5 / 2, "last": torch.randn(hidden, len(first_outputs)) / 30}
    biases = {"first_bias": torch.zeros(hidden), "last_bias": first_outputs}
    groups = [
        {"params": [tensor.requires_grad_() for tensor in part.values()], "weight_decay": decay}
        for part, decay in ((weights, weight_decay), (biases, 0))
    ]
    optimiser, layers = torch.optim.AdamW(groups, fused=True), fixed | weights | biases
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-2, total_steps=steps, pct_start=0.1)
    odds = [table.get("weights", np.ones(len(table["context"]))).astype(float).cumsum() for table in tables]
    total, rng, losses = sum(part[-1] for part in odds), np.random.default_rng(0), []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = torch.zeros(())
        for table, cumulative in zip(tables, odds, strict=True):
            rows = np.searchsorted(cumulative, rng.random(1 + int(BATCH * cumulative[-1] / total)) * cumulative[-1])
            batch = {column: torch.from_numpy(values[rows]) for column, values in table.items()}
            batch["context"] += noise * torch.randn_like(batch["context"])
            loss = loss + loss_of(layers, batch).sum() / BATCH
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    note(f"{name}: loss {np.mean(losses[-200:]):.4f} on {sum(map(len, odds)):,} rows")
    stored = load_file(calibrator.WEIGHTS) if calibrator.WEIGHTS.exists() else {}
    stored |= {f"{name}.{part}": tensor.detach().numpy() for part, tensor in layers.items()}
    with atomic_write(calibrator.WEIGHTS) as file:
        file.write(save(stored))
    calibrator.layers_of.cache_clear()


def fit_log_odds(name: str, table: Table) -> None:
    def loss_of(layers: Layers, batch: Layers) -> Tensor:
        odds = calibrator.log_odds(layers, batch["context"], batch["evidence"], torch)
        return binary_cross_entropy_with_logits(odds, batch["targets"].float(), reduction="none")

    torch.manual_seed(0)
    first = torch.randn(calibrator.CONDITIONS, table["evidence"].shape[1] + 1) / 2 - 2
    first[:, 0] = 0
    fit(name, [table], first.flatten(), loss_of)


def fit_kind(material: Material) -> None:
    def loss_of(layers: Layers, batch: Layers) -> Tensor:
        odds = calibrator.outputs(layers, batch["context"], torch)[:, 0]
        return binary_cross_entropy_with_logits(odds, batch["targets"].float(), reduction="none")

    fit("kind", [kind_questions(material, np.random.default_rng(0))], torch.zeros(1), loss_of)


def every_round(material: Material) -> Iterator[Round]:
    listed, rng = list(recipes(material)), np.random.default_rng(0)
    for recipe in track(listed, "Simulating enrolments", len(listed)):
        # Whisper is the default for speech.
        for encoder in ("builtin",) if recipe.kind == "sounds" else ("builtin", "whisper-tiny"):
            for world in worlds_of(recipe, encoder, rng):
                yield from rounds(world, rng)


def fit_clips(material: Material) -> None:
    """Which class comes first, since whether a clip is of any is asked about the best one."""
    by_way: dict[int, list[Table]] = {}
    for played in every_round(material):
        episodes, queries = np.nonzero(played.real & (played.truth >= 0))
        scores = played.comparison.scores[episodes, queries]
        by_way.setdefault(scores.shape[1], []).append(
            {
                "context": played.comparison.references.task_context[episodes],
                "scores": scores,
                "targets": played.truth[episodes, queries],
                "weights": np.full(len(scores), 1 / len(scores)),
            }
        )

    def loss_of(layers: Layers, batch: Layers) -> Tensor:
        probabilities = calibrator.class_probabilities(layers, batch["context"], batch["scores"][:, None], torch)
        return -probabilities[:, 0].gather(1, batch["targets"][:, None]).log()

    tables = [joined(parts) for way, parts in by_way.items() if way > 1]
    fit("classes", tables, torch.tensor([-4.0, 0.0, *[-1.5] * (tables[0]["scores"].shape[-1] - 1)]), loss_of)
    fit_log_odds("known", joined(known_questions(played) for played in every_round(material) if not played.is_shuffled))


def known_questions(played: Round) -> Table:
    asked = np.nonzero(played.real)
    context, evidence = played.comparison.inputs(*asked, played.comparison.probabilities.argmax(axis=-1)[asked])
    known = played.truth[asked] >= 0
    weights = np.where(known, KNOWN_SHARE / known.sum(), (1 - KNOWN_SHARE) / max(1, (~known).sum()))
    return {"context": context, "evidence": evidence, "targets": known, "weights": weights}


def _survives(table: Table) -> np.ndarray:
    """Whether no surer segment overlaps each. A piece of a long sound has an empty span, and always does."""
    odds = calibrator.log_odds(calibrator.layers_of("event"), table["context"], table["evidence"])
    starts, ends = table["spans"].T
    shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    overlaps = shared > 0.25 * np.minimum((ends - starts)[:, None], ends - starts)
    return ~(overlaps & (odds > odds[:, None])).any(axis=1)


def fit_searches(tables: list[Table]) -> None:
    """Only the surest of overlapping segments is reported, so the second fit is mostly on those."""
    fit_log_odds("event", joined(tables))
    shares = [np.where(_survives(table), 1, HIDDEN_SEGMENT_SHARE) for table in tables]
    fit_log_odds(
        "event",
        joined(table | {"weights": table["weights"] * share} for table, share in zip(tables, shares, strict=True)),
    )


def fit_event(material: Material) -> None:
    seeds = track(range(SEARCHES), "Simulating searches", SEARCHES)
    fit_searches([table for seed in seeds for table in simulate_search(material, seed)])


def main() -> None:
    networks = {"kind": fit_kind, "clips": fit_clips, "event": fit_event}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("networks", nargs="*", default=list(networks))
    arguments = parser.parse_args()
    material = Material(arguments.corpora)
    for name in arguments.networks:
        networks[name](material)


if __name__ == "__main__":
    with show_progress():
        main()

"""A training run: its folder, its folds, and what it leaves behind."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from fewsound.common.files import atomic_write
from fewsound.common.progress import note
from fewsound.common.trained import BASE, ENCODER, FORMAT_VERSION, HEAD, digest
from fewsound.corpus import Clip
from fewsound.encoders import load_encoder
from fewsound.encoders.kept import files_to_keep
from fewsound.encoders.networks.base import Frozen
from fewsound.heads.fitting import fit_scale
from fewsound.training.curves import write_curves, write_metrics
from fewsound.training.exporting import export, export_part
from fewsound.training.folder import CHECKPOINTS, WEIGHTS, TrainingResult, write_record
from fewsound.training.learner import Learner
from fewsound.training.loop import Metrics, State, run_loop, snapshot
from fewsound.training.material import Material, Supply
from fewsound.training.networks.tuned import TunedBuiltin
from fewsound.training.settings import Settings
from fewsound.training.validation import Validator, own_head


@dataclass(frozen=True)
class _Fold:
    material: Material
    learner: Learner
    state: State
    validator: Validator


def run_training(
    clips: Sequence[Clip],
    folder: Path,
    settings: Settings,
    record: dict[str, Any],
    device: torch.device,
    features: Path | None,
) -> TrainingResult:
    supply = Supply(clips, settings, features or folder / CHECKPOINTS)
    folds = [_train_fold(supply, number, folder, device) for number in range(settings.folds)]
    kept = max(folds, key=lambda fold: fold.state.best_row["validation_accuracy"] or 0)
    diverged = next((fold.state.diverged_at for fold in folds if fold.state.diverged_at), None)
    result = _finish(folder, kept, supply, record | {"diverged_at": diverged})
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return result


def _train_fold(supply: Supply, number: int, folder: Path, device: torch.device) -> _Fold:
    material = supply.fold(number)
    settings, labelled = material.settings, material.batches.features
    learner = Learner(settings, labelled.inputs.shape[-1])
    if supply.base:
        learner.method.scale = supply.base.scale
        vectors, numbers = torch.from_numpy(labelled.clean()), {c.label: n for n, c in enumerate(labelled.clips)}
        learner.network.prepare(vectors, torch.tensor([numbers[clip.label] for clip in labelled.clips]))
        learner.method.prepare(vectors)
    held_out = Validator(material.validation, settings)
    validators = {"train": Validator(labelled.by_fold()[0], settings, held_out.classes), "validation": held_out}

    def validate(learner: Learner) -> Metrics:
        scores = {part: asdict(validator(learner)) for part, validator in validators.items()}
        return {f"{part}_{name}": value for part, figures in scores.items() for name, value in figures.items()}

    def report(state: State) -> None:
        write_metrics(folder, state.history)
        fold, accuracy = f"fold {number + 1}, " * (settings.folds > 1), state.history[-1]["validation_accuracy"]
        note(f"{fold}episode {state.episode}: held-out accuracy {accuracy:.1f}%")

    checkpoint = folder / CHECKPOINTS / f"fold-{number}.safetensors"
    return _Fold(
        material, learner, run_loop(learner.to(device), material.batches, validate, checkpoint, report), held_out
    )


def _finish(folder: Path, fold: _Fold, supply: Supply, record: dict[str, Any]) -> TrainingResult:
    learner, state, validation = fold.learner.cpu(), fold.state, fold.validator.features
    files, encoder, under = {}, None, supply.base
    if isinstance(learner.network, TunedBuiltin):
        files[ENCODER], under = export_part(learner.network.part), load_encoder("builtin", learner.settings.kind)
    elif not isinstance(learner.network, Frozen):
        example = torch.from_numpy(validation.inputs[validation.rows[:3, 0]]).float()
        files[ENCODER] = export(learner.network, {"inputs": example}, {"inputs": [0]})
    if ENCODER in files:
        encoder = {
            "dimensions": learner.network.dimensions,
            "normalised": learner.method.normalised,
            "windows": None if under else asdict(supply.windows),
            "fingerprint": digest(
                files[ENCODER] + repr((under and under.fingerprint, supply.windows, learner.method.normalised)).encode()
            ),
            "scale": asdict(fit_scale(validation.clips, fold.validator.vectors(learner))),
        }
    if head_network := learner.method.head_network():
        files[HEAD] = export(*head_network)
    base = None
    if under:
        base = {"name": under.name, "kind": under.kind, "fingerprint": under.fingerprint}
        files |= {BASE + name: data for name, data in files_to_keep(under).items()}
    for name, data in (files | {WEIGHTS: save(snapshot(learner))}).items():
        with atomic_write(folder / name) as file:
            file.write(data)
    settings, best = fold.material.settings, state.best_row
    write_metrics(folder, state.history)
    title = f"{settings.method}, {supply.base.title if supply.base else settings.network}"
    write_curves(folder, state.history, int(best["episode"] or 0), title)
    outcome = {
        "episodes": state.episode,
        "best_episode": best["episode"],
        "validation_accuracy": best["validation_accuracy"],
        "untrained_accuracy": state.history[0]["validation_accuracy"],
        "validation_way": fold.validator.way,
    }
    record |= {
        "format_version": FORMAT_VERSION,
        "settings": asdict(settings),
        "base": base,
        "encoder": encoder,
        "head": own_head(learner).name,
        "classes": sorted({clip.label for clip in supply.features.clips}),
        "outcome": outcome,
        "files": {name: digest(data) for name, data in files.items()},
    }
    write_record(folder, record)
    return TrainingResult.of(folder, record)

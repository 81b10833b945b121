"""`builtin`: a part for each kind, from FFT magnitudes to pooled features. Each part is exported on its own."""

import math
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from fewsound.common.files import atomic_write
from fewsound.encoders.networks.pooling import (
    BUILTIN_MEL,
    EMPHASIS,
    Heard,
    PowerLevels,
    mean_and_deviation,
    mean_and_spread,
    pair_means,
)
from fewsound.encoders.networks.sound_branch import (
    CELL_FRAMES,
    EARLY_CHANNELS,
    LATE_CHANNELS,
    MIDDLE_CHANNELS,
    SoundBranch,
    sound_levels,
)
from fewsound.encoders.networks.speech_branch import FEATURES, SpeechBranch, speech_levels
from fewsound.encoders.networks.voice_statistics import VoiceStatistics
from fewsound.encoders.parts import WEIGHTS

SOUND_BRANCH, SPEECH_BRANCH = WEIGHTS / "sound-branch.safetensors", WEIGHTS / "speech-branch.safetensors"
_SOUND_EMPHASIS = 0.65  # a frame counts by its amplitude to this power
_EARLY_FRAMES, _MIDDLE_FRAMES = 8, 16


class SoundPart(nn.Module):
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.branch = SoundBranch().looped()
        self.register_buffer("filters", torch.from_numpy(BUILTIN_MEL.filters), persistent=False)

    def forward(self, magnitudes: Tensor) -> Heard:
        mel = magnitudes @ self.filters
        peak = mel.max().clamp(min=1e-15)
        mel = mel / peak
        levels, odds = sound_levels(mel), ((mel * mel).sum(dim=1) + 1e-12) ** (_SOUND_EMPHASIS / 2)
        order = _filling_order(mel.shape[0])
        maps, filled_odds = self.branch(levels.index_select(0, order)[None]), odds.index_select(0, order)
        early, middle, late = (_rows(layer) for layer in maps)
        weights = filled_odds / filled_odds.sum()
        # Early layers keep their zones of frequency, which tell machines, individuals and species apart.
        return {
            "log_weight": odds.sum().log() + _SOUND_EMPHASIS * peak.log(),
            "early": _root_of_mean(early, weights, _EARLY_FRAMES, EARLY_CHANNELS, by_zone=True),
            "middle": _root_of_mean(middle, weights, _MIDDLE_FRAMES, MIDDLE_CHANNELS),
            "late": _root_of_mean(late, weights, CELL_FRAMES, LATE_CHANNELS),
            **_spectrum_statistics(levels, odds[None] / odds.sum()),
            "frames": early[: (mel.shape[0] + _EARLY_FRAMES - 1) // _EARLY_FRAMES],
        }


def _filling_order(count: int) -> Tensor:
    """The frames, and then back and forth through them, to fill whole cells."""
    places = torch.arange((count + CELL_FRAMES - 1) // CELL_FRAMES * CELL_FRAMES) % (2 * count)
    return torch.minimum(places, 2 * count - 1 - places)


def _rows(layer: Tensor) -> Tensor:
    """(1, channels, time, zones) to (time, zones × channels)."""
    return layer.permute(0, 2, 3, 1).reshape(-1, int(layer.shape[1]) * int(layer.shape[3]))


def _root_of_mean(rows: Tensor, weights: Tensor, frames_a_row: int, channels: int, by_zone: bool = False) -> Tensor:
    zones = (weights.reshape(1, -1, frames_a_row).sum(dim=2) @ rows).reshape(-1, channels)
    return ((zones if by_zone else zones.mean(dim=0)) + 1e-6).sqrt()


def _spectrum_statistics(levels: Tensor, weights: Tensor) -> Heard:
    """What the convolutions blur: each band's level, its steps to the next, and its course from start to end."""
    mean, deviation = mean_and_deviation(levels, weights)
    steps = levels[:, 1:] - levels[:, :-1]
    progress = weights.cumsum(dim=1) - weights / 2
    waves = (progress * torch.tensor([[math.pi], [2 * math.pi]])).cos() * weights
    return {
        "level": mean,
        "deviation": deviation,
        "roughness": (weights @ (steps * steps) + 1e-8).sqrt(),
        "course": waves @ (levels - mean),
    }


class WordPart(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels, self.branch = PowerLevels(), SpeechBranch()

    def forward(self, magnitudes: Tensor) -> Heard:
        levels, emphasis = self.levels(magnitudes), EMPHASIS["words"]
        states = self.branch(speech_levels(levels.relative)[None]).reshape(-1, FEATURES)
        weights = levels.weights(emphasis, stride=2)
        pooled = mean_and_spread(states[: weights.shape[1]], weights, "words")  # the branch may give one too many
        return {"log_weight": levels.log_weight(emphasis), **pooled, "frames": pair_means(states)}


class Builtin(nn.ModuleDict):
    """With the shipped weights."""

    def __init__(self) -> None:
        sounds, words = SoundPart(), WordPart()
        sounds.branch.load_state_dict(load_file(SOUND_BRANCH))
        words.branch.load_state_dict(load_file(SPEECH_BRANCH))
        super().__init__({"sounds": sounds, "voices": VoiceStatistics(), "words": words})


def save_branch(state: Mapping[str, Tensor], path: Path) -> None:
    """Kernels are stored in half precision."""
    with atomic_write(path) as file:
        file.write(
            save({name: (value.half() if value.ndim > 1 else value).contiguous() for name, value in state.items()})
        )

"""`builtin`: a part for each kind, from FFT magnitudes to pooled features. Each part is exported on its own."""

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
    mean_and_spread,
    pair_means,
)
from fewsound.encoders.networks.sound_branch import SoundBranch, sound_levels
from fewsound.encoders.networks.speech_branch import FEATURES, SpeechBranch, speech_levels
from fewsound.encoders.networks.voice_statistics import VoiceStatistics
from fewsound.encoders.parts import WEIGHTS

SOUND_BRANCH, SPEECH_BRANCH = WEIGHTS / "sound-branch.safetensors", WEIGHTS / "speech-branch.safetensors"
_CELL_FRAMES = 32
_SOUND_EMPHASIS = 0.65


class SoundPart(nn.Module):
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.branch = SoundBranch()
        self.register_buffer("filters", torch.from_numpy(BUILTIN_MEL.filters), persistent=False)

    def forward(self, magnitudes: Tensor) -> Heard:
        mel = magnitudes @ self.filters
        count, peak = mel.shape[0], mel.max().clamp(min=1e-15)
        filled = (count + _CELL_FRAMES - 1) // _CELL_FRAMES * _CELL_FRAMES
        mel = mel.index_select(0, torch.arange(filled) % count) / peak
        levels = sound_levels(mel)
        odds = ((mel * mel).sum(dim=1) + 1e-12) ** (_SOUND_EMPHASIS / 2)
        weights = odds[None] / odds.sum()
        maps = self.branch(levels[None])
        early, middle, late = (
            layer.permute(0, 2, 3, 1).reshape(-1, int(layer.shape[1]) * int(layer.shape[3])) for layer in maps[:3]
        )

        def pooled(rows: Tensor, size: int) -> Tensor:
            return weights.reshape(1, -1, size).sum(dim=2) @ rows

        mean = weights @ levels
        return {
            "log_weight": odds[:count].sum().log() + _SOUND_EMPHASIS * peak.log(),
            "spectrum": torch.cat([mean, (weights @ (levels * levels) - mean * mean).clamp(min=1e-8).sqrt()]),
            "early": pooled(early, 8).sqrt(),
            "middle": pooled(middle, 16).sqrt(),
            "late": pooled(late, 32).reshape(2, -1).mean(dim=0).sqrt(),
            "frames": early[: (count + 7) // 8],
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

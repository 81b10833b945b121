"""Distil whisper-tiny into the speech branch of `builtin`: `python scripts/distil_speech.py CORPORA`.

The branch learns to give, frame by frame, the leading components of the teacher's blocks. No labels are used.
Run `refit.py` afterwards.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from notes import synthetic_notes
from open_audio import CORPORA, open_sounds
from songs import synthetic_song
from torch import Tensor, nn

from fewsound import Audio, load_audio, show_progress
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import rerecord
from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import note, track
from fewsound.encoders.networks.builtin import SPEECH_BRANCH, save_branch
from fewsound.encoders.networks.pooling import PowerLevels
from fewsound.encoders.networks.speech_branch import COMPONENTS, FEATURES, SpeechBranch, speech_levels
from fewsound.encoders.networks.whisper import WhisperPart
from fewsound.encoders.projection import leading_directions
from fewsound.encoders.whisper_weights import whisper_weights
from fewsound.training.precision import has_fast_bfloat16

CROP = 2 * SAMPLE_RATE
CROPS = {"sounds": 14_000, "voices": 10_000, "words": 8000, "songs": 5000, "notes": 2000}
STEPS, BATCH = 12_000, 32


def crop(samples: Floats, rng: np.random.Generator) -> Floats:
    """Two seconds around a loud moment, at another speed and through another recorder."""
    starts = rng.integers(0, max(1, len(samples) - 3 * CROP // 2), 3)
    samples = max((samples[start : start + 3 * CROP // 2] for start in starts), key=np.std)
    samples = load_audio(Audio(samples, 400 * round(40 * np.exp(rng.normal(0, 0.13))))).samples[:CROP]
    samples = rerecord(samples, rng) if rng.random() < 0.6 else samples
    before = rng.integers(0, CROP - len(samples) + 1)
    return np.pad(samples, (before, CROP - len(samples) - before))


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels, self.part, read = (
            PowerLevels(),
            WhisperPart("whisper-tiny", "words"),
            whisper_weights("whisper-tiny"),
        )
        self.part.whisper.load_state_dict({key: torch.tensor(read(key)) for key in self.part.whisper.state_dict()})

    @torch.no_grad()
    def forward(self, samples: Floats) -> list[Floats]:
        """The branch's input, the teacher's four blocks, and each frame's weight."""
        magnitudes = torch.from_numpy(Sound.of(samples).magnitudes)
        levels, blocks = self.levels(magnitudes), self.part.states(self.part.levels(magnitudes).relative)[1:]
        lesson = speech_levels(levels.relative), torch.cat(blocks, dim=1), levels.weights(0.5, stride=2).flatten()
        return [tensor.numpy() for tensor in lesson]


def lessons(corpora: Path) -> tuple[Tensor, Tensor, Tensor]:
    """The student's inputs, its targets, and each frame's weight."""
    teacher, sounds = Teacher(), {kind: open_sounds(corpora, kind).samples for kind in CORPORA}
    sounds["songs"] = [synthetic_song(np.random.default_rng(seed), 2.5) for seed in range(CROPS["songs"] // 2)]
    sounds["notes"] = synthetic_notes(CROPS["notes"] // 2, 1, seed=3).samples
    kinds = np.random.default_rng(0).permutation([kind for kind, count in CROPS.items() for _ in range(count)])

    def taught(number: int) -> list[Floats]:
        rng, clips = np.random.default_rng(number), sounds[kinds[number]]
        return teacher(crop(clips[rng.integers(len(clips))], rng))

    sample = np.concatenate([f[w.argsort()[50::3]] for _, f, w in ordered_map(taught, range(600), worker_count(None))])
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    basis = np.zeros((sample.shape[1], FEATURES), np.float32)
    for rows, columns in zip(np.split(np.arange(len(basis)), 2), np.split(np.arange(FEATURES), 2), strict=True):
        variances, directions = leading_directions(((sample - centre) / spread)[:, rows], COMPONENTS)
        basis[rows[:, None], columns] = (
            directions.T / spread[rows, None] / (variances * variances.mean() / len(sample) ** 2) ** 0.25
        )

    def lesson(number: int) -> list[Tensor]:
        inputs, frames, weights = taught(number)
        return [torch.from_numpy(array).half() for array in (inputs, (frames - centre) @ basis, weights)]

    made = list(track(ordered_map(lesson, range(len(kinds)), worker_count(None)), "Teaching", len(kinds)))
    inputs, targets, weights = (torch.stack(column) for column in zip(*made, strict=True))
    return inputs, targets, weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    inputs, targets, weights = lessons(parser.parse_args().corpora)
    torch.manual_seed(0)
    student = SpeechBranch().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(student.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS, pct_start=0.1)
    for step in track(range(STEPS), "Training", STEPS):
        rows = torch.randint(len(inputs), (BATCH,))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(torch.device("cpu"))):
            errors = student(inputs[rows].float()).float() - targets[rows]
        weight = weights[rows, :, None].float()
        # The second term is the error of the pooled mean, which is what the encoder uses.
        loss = (weight * errors.square()).sum(dim=1).mean() + (weight * errors).sum(dim=1).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 2000 == 0:
            note(f"step {step}: loss {loss.item():.3f}")
    save_branch(student.state_dict(), SPEECH_BRANCH)


if __name__ == "__main__":
    with show_progress():
        main()

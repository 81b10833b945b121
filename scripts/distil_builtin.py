"""Distil whisper-tiny into the small network inside `builtin`: `python scripts/distil_builtin.py CORPORA`.

The student learns to give, frame by frame, the leading components of the teacher's blocks. No labels are used.
Refit the projections afterwards.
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
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write
from fewsound.common.graphs import Graph, Value
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import note, track
from fewsound.common.runtime import Network
from fewsound.encoders.backbone import SPECTRUM
from fewsound.encoders.graphs.assembly import input_power, levels_of
from fewsound.encoders.graphs.student import GRAPH
from fewsound.encoders.graphs.student import Student as StudentPart
from fewsound.encoders.graphs.whisper import Whisper
from fewsound.encoders.projection import leading_directions
from fewsound.training.precision import has_fast_bfloat16

CROP = 2 * SAMPLE_RATE
CROPS = {"sounds": 14_000, "voices": 10_000, "words": 8000, "songs": 5000, "notes": 2000}
WIDTH, DILATIONS, COMPONENTS = 192, (1, 1, 2, 4, 1), 96
FEATURES = 2 * COMPONENTS  # of the early blocks, then of the late
STEPS, BATCH = 12_000, 32


def crop(samples: Floats, rng: np.random.Generator) -> Floats:
    """Two seconds around a loud moment, at another speed and through another recorder."""
    starts = rng.integers(0, max(1, len(samples) - 3 * CROP // 2), 3)
    samples = max((samples[start : start + 3 * CROP // 2] for start in starts), key=np.std)
    samples = load_audio(Audio(samples, 400 * round(40 * np.exp(rng.normal(0, 0.13))))).samples[:CROP]
    samples = rerecord(samples, rng) if rng.random() < 0.6 else samples
    before = rng.integers(0, CROP - len(samples) + 1)
    return np.pad(samples, (before, CROP - len(samples) - before))


def teacher_graph() -> bytes:
    """From the spectrogram to the student's input, the teacher's four blocks, and each frame's weight."""
    graph = Graph()
    levels = levels_of(input_power(graph))
    blocks = Whisper("whisper-tiny", "words", quantised=True).states(levels("whisper_mel"), 4)[1:]
    weights = levels("builtin_mel").emphasised(0.5, stride=2).reshape(-1)
    return graph.serialise(
        {"input": StudentPart([]).input(levels("builtin_mel")), "blocks": graph.concat(blocks, 1), "weights": weights}
    )


def lessons(corpora: Path) -> tuple[Tensor, Tensor, Tensor]:
    """The student's inputs, its targets, and each frame's weight."""
    teacher, sounds = Network(teacher_graph()), {kind: open_sounds(corpora, kind).samples for kind in CORPORA}
    sounds["songs"] = [synthetic_song(np.random.default_rng(seed), 2.5) for seed in range(CROPS["songs"] // 2)]
    sounds["notes"] = synthetic_notes(CROPS["notes"] // 2, 1, seed=3).samples
    kinds = np.random.default_rng(0).permutation([kind for kind, count in CROPS.items() for _ in range(count)])

    def taught(number: int) -> list[Floats]:
        rng, own = np.random.default_rng(number), sounds[kinds[number]]
        samples = crop(own[rng.integers(len(own))], rng)
        return teacher(magnitudes=SPECTRUM.magnitudes(samples))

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
    inputs, targets, weights = (torch.stack(own) for own in zip(*made, strict=True))
    return inputs, targets, weights


class Student(nn.Module):
    """A strided convolution, then dilated residual ones, giving two frames a step. `export` writes the same."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(bands, WIDTH, (1, 9), (1, 4), (0, 4), bias=False), nn.BatchNorm2d(WIDTH))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(WIDTH, WIDTH, (1, 3), 1, (0, gap), (1, gap), bias=False), nn.BatchNorm2d(WIDTH))
            for gap in DILATIONS
        )
        self.last = nn.Linear(WIDTH, 2 * FEATURES)

    def forward(self, inputs: Tensor) -> Tensor:
        state = self.first(inputs.transpose(1, 2).unsqueeze(2)).relu()
        for block in self.blocks:
            state = state + block(state).relu()
        return self.last(state.squeeze(2).transpose(1, 2)).reshape(len(inputs), -1, FEATURES)


def export(student: Student) -> bytes:
    graph = Graph()

    def layer(rows: Value, block: nn.Sequential) -> Value:
        fused = nn.utils.fuse_conv_bn_eval(*block)
        weight, bias = fused.weight.detach()[:, :, 0].numpy(), fused.bias.detach().numpy()
        return graph.op(
            "Relu", graph.convolution(rows, weight, bias, fused.stride[1], fused.dilation[1], quantised=True)
        )

    state = layer(graph.input("features", "frames", student.first[0].in_channels), student.first)
    for block in student.blocks:
        state = state + layer(state, block)
    weight, bias = student.last.weight.detach().numpy().T, student.last.bias.detach().numpy()
    return graph.serialise({"frames_out": graph.linear(state, weight, bias, quantised=True).reshape(-1, FEATURES)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    inputs, targets, weights = lessons(parser.parse_args().corpora)
    torch.manual_seed(0)
    student = Student(inputs.shape[-1]).to(memory_format=torch.channels_last)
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
    with atomic_write(GRAPH) as file:
        file.write(export(student.eval()))


if __name__ == "__main__":
    with show_progress():
        main()

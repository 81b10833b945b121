"""Distil YAMNet into the sound branch of `builtin`: `python scripts/distil_sounds.py CORPORA YAMNET.tflite RUN`.

No labels are used. The run is seeded, and the same command resumes it from the folder RUN.
Then ship it: `python scripts/refit.py CORPORA --sound-branch RUN/sounds.safetensors`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from distillation.spectrograms import Crops, Spectrograms
from distillation.yamnet import BANDS, PATCH_FRAMES, Lesson, Yamnet
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

from fewsound.common.files import atomic_write
from fewsound.encoders.networks.sound_branch import (
    EARLY_CHANNELS,
    LATE_CHANNELS,
    MIDDLE_CHANNELS,
    SoundBranch,
    sound_levels,
)
from fewsound.training.precision import has_fast_bfloat16

STEPS, CROPS_A_STEP, CROPS_AT_ONCE = 12_000, 96, 32
LEARNING_RATE, WEIGHT_DECAY, WARM_UP_STEPS = 5e-3, 0.03, 100
DECAYING_SHARE, HINTED_STEPS = 0.6, 3200  # the last of the steps, and the first
TEACHER_PEAK = 25.0  # the mel magnitude of a typical clip at full scale, where YAMNet is at its best
TEMPERATURE = 2.0
CLASSES, EMBEDDING_CHANNELS = 521, 1024
SAVE_EVERY = 250


class Pupil(nn.Module):
    """The branch, with the layers that only training needs."""

    def __init__(self) -> None:
        super().__init__()
        self.branch = SoundBranch()
        self.embedding = nn.Conv2d(LATE_CHANNELS, EMBEDDING_CHANNELS, 1)  # estimates the teacher's last layer
        self.early_hint, self.middle_hint = nn.Linear(EARLY_CHANNELS, 256), nn.Linear(MIDDLE_CHANNELS, 512)
        self.classifier = nn.Linear(EMBEDDING_CHANNELS, CLASSES)

    def forward(self, levels: Tensor, lesson: Lesson, centre: Tensor, hint_weight: float) -> tuple[Tensor, Tensor]:
        """The loss, and the cosine between the centred embeddings."""
        patches, maps = len(lesson.last), self.branch(levels)
        early, middle, embedding = (
            layer.permute(0, 2, 3, 1).reshape(patches, -1, layer.shape[3], layer.shape[1])
            for layer in (maps.early, maps.middle, self.embedding(maps.late))
        )
        ours, theirs = embedding.mean((1, 2)).float(), lesson.last.mean((1, 2)).float()
        cosine = functional.cosine_similarity(ours - centre, theirs - centre).mean()
        divergence = functional.kl_div(
            (self.classifier(ours).float() / TEMPERATURE).log_softmax(1),
            (lesson.logits.float() / TEMPERATURE).softmax(1),
            reduction="batchmean",
        )
        loss = 1 - cosine + _relative_error(embedding, lesson.last) + 0.3 * divergence
        if hint_weight:
            early_error = _relative_error(self.early_hint(early), lesson.early)
            middle_error = _relative_error(self.middle_hint(middle), lesson.middle)
            loss = loss + hint_weight * (early_error + middle_error)
        return loss, cosine


def _relative_error(ours: Tensor, theirs: Tensor) -> Tensor:
    return (ours - theirs).square().mean().float() / theirs[:8].float().var()


def _as_matrix(tensor: Tensor) -> Tensor:
    """A view of a channels-last kernel, since Muon takes only matrices."""
    return tensor.permute(0, 2, 3, 1).view(len(tensor), -1)


def _optimisers(pupil: Pupil) -> list[torch.optim.Optimizer]:
    """Muon for the inner kernels, and AdamW for the rest."""
    inner = [m.weight for m in pupil.modules() if isinstance(m, nn.Conv2d) and m.bias is None and m.in_channels > 1]
    others = [weight for weight in pupil.parameters() if not any(weight is kernel for kernel in inner)]
    matrices = []
    for kernel in inner:
        kernel.grad = torch.zeros_like(kernel)
        matrices.append(_as_matrix(kernel.detach()))
        matrices[-1].grad = _as_matrix(kernel.grad)
    return [
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def _batch(crops: Crops, teacher: Yamnet, rng: np.random.Generator) -> tuple[Tensor, Lesson]:
    """The pupil often hears a crop fainter than the teacher does, as it will beside a louder sound."""
    mel = crops(CROPS_AT_ONCE, rng)
    decibels = rng.uniform(-30, 0, len(mel)) * (rng.random(len(mel)) < 0.3)
    gains = torch.from_numpy(10 ** (decibels / 20)).float()[:, None, None]
    lesson = teacher(mel[:, :, BANDS:].reshape(-1, PATCH_FRAMES, BANDS) * TEACHER_PEAK)
    return sound_levels(mel[:, :, :BANDS] * gains), lesson


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpora", "yamnet", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    crops, teacher = Crops(Spectrograms.of(arguments.corpora)), Yamnet(arguments.yamnet)
    pupil = Pupil().to(memory_format=torch.channels_last)
    optimisers = _optimisers(pupil)
    lessons = (_batch(crops, teacher, np.random.default_rng([1, number]))[1] for number in range(20))
    centre = torch.cat([lesson.last for lesson in lessons]).float().mean((0, 1, 2))
    checkpoint, done = arguments.run / "checkpoint.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip([pupil, *optimisers], states, strict=True):
            part.load_state_dict(state)
    began, cosines = time.monotonic(), []
    for step in range(done + 1, arguments.steps + 1):
        progress, rng = step / arguments.steps, np.random.default_rng(step)
        pupil.zero_grad(set_to_none=False)
        for _ in range(CROPS_A_STEP // CROPS_AT_ONCE):
            levels, lesson = _batch(crops, teacher, rng)
            with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(torch.device("cpu"))):
                loss, cosine = pupil(levels, lesson, centre, max(0, 1 - step / HINTED_STEPS))
            loss.backward()
            cosines.append(cosine.item())
        for optimiser in optimisers:
            share = min(1, step / WARM_UP_STEPS, (1 - progress) / DECAYING_SHARE + 0.01)
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * share
            optimiser.step()
        if step % SAVE_EVERY == 0 or step == arguments.steps:
            print(f"step {step}: cosine {np.mean(cosines):.4f}, {time.monotonic() - began:.0f} s", flush=True)
            cosines.clear()
            with atomic_write(checkpoint) as file:
                torch.save([step, *(part.state_dict() for part in [pupil, *optimisers])], file)
            with atomic_write(arguments.run / "sounds.safetensors") as file:
                file.write(save({name: value.contiguous() for name, value in pupil.branch.state_dict().items()}))


if __name__ == "__main__":
    main()

"""The branch of `builtin` that hears everyday sounds. It is convolutional, so it takes audio of any length."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

EARLY_CHANNELS, MIDDLE_CHANNELS, LATE_CHANNELS = 96, 192, 768
CELL_FRAMES = 32


class SoundMaps(NamedTuple):
    """Each is (batch, channels, time, frequency)."""

    early: Tensor  # a step every 80 ms, 8 zones of frequency
    middle: Tensor  # 160 ms, 4 zones
    late: Tensor  # 320 ms, 2 zones


def _layer(inputs: int, outputs: int, kernel: tuple[int, int], stride: int, padding: tuple[int, int]) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def _halving(inputs: int, outputs: int) -> nn.Sequential:
    """Pads only after, as the teacher does, so that their maps line up."""
    return nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), _layer(inputs, outputs, (3, 3), 2, (0, 0)))


class _Residual(nn.Module):
    def __init__(self, channels: int, kernel: tuple[int, int]) -> None:
        super().__init__()
        self.layer = _layer(channels, channels, kernel, 1, (kernel[0] // 2, kernel[1] // 2))

    def forward(self, state: Tensor) -> Tensor:
        return state + self.layer(state)


class SoundBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.early = nn.Sequential(
            _layer(1, 16, (4, 4), 2, (1, 1)),
            _layer(16, 48, (4, 4), 2, (1, 1)),
            _layer(48, EARLY_CHANNELS, (3, 3), 2, (1, 1)),
            _Residual(EARLY_CHANNELS, (3, 3)),
        )
        self.middle = nn.Sequential(_halving(EARLY_CHANNELS, MIDDLE_CHANNELS), _Residual(MIDDLE_CHANNELS, (3, 3)))
        self.late = nn.Sequential(
            _halving(MIDDLE_CHANNELS, 384), _Residual(384, (3, 1)), _layer(384, LATE_CHANNELS, (1, 1), 1, (0, 0))
        )

    def forward(self, levels: Tensor) -> SoundMaps:
        """From `sound_levels`, as (batch, frames, 64), where the frames are a multiple of `CELL_FRAMES`."""
        early = self.early(levels.unsqueeze(1))
        middle = self.middle(early)
        return SoundMaps(early, middle, self.late(middle))

    def looped(self) -> "SoundBranch":
        """Make it hear its input as a loop. With no edges, a steady sound gives the same maps however long it lasts."""
        # The first three layers' maps are large, so they get all their context at once, from the input.
        first_three = [layer for layer in self.modules() if isinstance(layer, nn.Conv2d)][:3]
        for convolution in first_three:
            convolution.padding = (0, 1)
        _wrap_time(first_three[0], 7, 3)
        for layer in self.modules():
            if isinstance(layer, nn.ZeroPad2d):
                layer.padding = (0, 1, 0, 0)
                _wrap_time(layer, 0, 1)
            elif isinstance(layer, nn.Conv2d) and layer.padding[0]:
                layer.padding = (0, int(layer.padding[1]))
                _wrap_time(layer, 1, 1)
        return self


def _wrap_time(layer: nn.Module, before: int, after: int) -> None:
    layer.register_forward_pre_hook(lambda _, inputs: functional.pad(inputs[0], (0, 0, before, after), "circular"))


def sound_levels(mel: Tensor) -> Tensor:
    """Mel magnitudes, as shares of their peak, to levels from 0 for silence to 2. Padding is then silence."""
    return (mel * 1e4 + 1).log10() / 2

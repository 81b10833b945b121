"""The branch of `builtin` that hears everyday sounds. It is convolutional, so it takes audio of any length."""

from typing import NamedTuple

from torch import Tensor, nn

LAST_CHANNELS, EMBEDDING_CHANNELS = 768, 1024


class SoundMaps(NamedTuple):
    """Each is (batch, channels, time, frequency)."""

    early: Tensor  # 96 channels, a step every 80 ms, 8 zones of frequency
    middle: Tensor  # 192 channels, 160 ms, 4 zones
    late: Tensor  # 768 channels, 320 ms, 2 zones
    embedding: Tensor  # an estimate of the teacher's last layer, at the same steps as `late`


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
            _layer(48, 96, (3, 3), 2, (1, 1)),
            _Residual(96, (3, 3)),
        )
        self.middle = nn.Sequential(_halving(96, 192), _Residual(192, (3, 3)))
        self.late = nn.Sequential(
            _halving(192, 384), _Residual(384, (3, 1)), _layer(384, LAST_CHANNELS, (1, 1), 1, (0, 0))
        )
        self.embedding = nn.Conv2d(LAST_CHANNELS, EMBEDDING_CHANNELS, 1)

    def forward(self, levels: Tensor) -> SoundMaps:
        """From `sound_levels`, as (batch, frames, 64), where the frames are a multiple of 32."""
        early = self.early(levels.unsqueeze(1))
        middle = self.middle(early)
        late = self.late(middle)
        return SoundMaps(early, middle, late, self.embedding(late))


def sound_levels(mel: Tensor) -> Tensor:
    """Mel magnitudes, as shares of their peak, to levels from 0 for silence to 2. Padding is then silence."""
    return (mel * 1e4 + 1).log10() / 2

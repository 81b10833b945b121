"""The branch of `builtin` that hears words. It estimates the leading components of whisper-tiny's blocks."""

from torch import Tensor, nn

from fewsound.encoders.networks.pooling import BUILTIN_DEPTH, BUILTIN_MEL

COMPONENTS = 96
FEATURES = 2 * COMPONENTS  # of the early blocks, then of the late
_WIDTH, _DILATIONS = 192, (1, 1, 2, 4, 1)


def _layer(inputs: int, width: int, stride: int, dilation: int) -> nn.Sequential:
    reach = width // 2 * dilation
    convolution = nn.Conv2d(inputs, _WIDTH, (1, width), (1, stride), (0, reach), (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(_WIDTH), nn.ReLU())


class SpeechBranch(nn.Module):
    """A strided convolution, then dilated residual ones. It steps 40 ms, and gives two frames a step."""

    def __init__(self) -> None:
        super().__init__()
        self.first = _layer(BUILTIN_MEL.bands, 9, 4, 1)
        self.blocks = nn.ModuleList(_layer(_WIDTH, 3, 1, dilation) for dilation in _DILATIONS)
        self.last = nn.Conv2d(_WIDTH, 2 * FEATURES, 1)

    def forward(self, levels: Tensor) -> Tensor:
        """From `speech_levels`, as (batch, frames, 64), to (batch, frames / 2, `FEATURES`)."""
        state = self.first(levels.unsqueeze(1).permute(0, 3, 1, 2))
        for block in self.blocks:
            state = state + block(state)
        return self.last(state).permute(0, 2, 3, 1).reshape(levels.shape[0], -1, FEATURES)


def speech_levels(relative: Tensor) -> Tensor:
    """The floor becomes 0, so that the convolutions' padding is silence."""
    return relative * (2 / BUILTIN_DEPTH) + 2

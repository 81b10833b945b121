"""SoundNet up to conv5, averaged over time."""

import re
from collections.abc import Mapping

from torch import Tensor, nn

from fewsound.encoders.networks.base import Embedder

_LAYERS = ((16, 64, 8), (32, 32, 8), (64, 16, 1), (128, 8, 1), (256, 4, 1))  # filters, kernel, pooling


class SoundNet(Embedder):
    def __init__(self) -> None:
        super().__init__()
        self.dimensions = 1
        for number, (filters, kernel, pooling) in enumerate(_LAYERS, 1):
            layer = nn.Sequential(
                nn.Conv2d(self.dimensions, filters, (1, kernel), (1, 2), (0, kernel // 2)),
                nn.BatchNorm2d(filters, eps=1e-5),
                nn.MaxPool2d((1, pooling)) if pooling > 1 else nn.Identity(),
                nn.ReLU(),
            )
            self.add_module(f"conv{number}", layer)
            self.dimensions = filters

    def forward(self, waveform: Tensor) -> Tensor:
        """From (batch, samples) at 22,050 Hz, scaled by 256."""
        state = waveform[:, None, :, None].permute(0, 3, 1, 2)
        for layer in self.children():
            state = layer(state)
        return state.mean(dim=(2, 3))


def soundnet_names(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """One port names layers `convN` and `batchnormN`; the other, as here, `convN.0` and `convN.1`.

    Both lay time along a kernel's height, which is several times slower than along its width.
    """
    return {
        re.sub(r"^batchnorm(\d)\.", r"conv\1.1.", re.sub(r"^conv(\d)\.(?=[a-z])", r"conv\1.0.", name)): (
            tensor.transpose(2, 3) if tensor.ndim == 4 else tensor
        )
        for name, tensor in state.items()
    }

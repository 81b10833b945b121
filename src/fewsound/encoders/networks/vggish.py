"""VGGish, with torchvggish's parameter names."""

from torch import Tensor, nn

from fewsound.encoders.networks.base import Embedder, output_norm

PATCH_FRAMES, BANDS = 96, 64
_STAGES = ((64,), (128,), (256, 256), (512, 512))
_HIDDEN, _OUTPUT = 4096, 128
_TYPICAL_LEVEL, _TYPICAL_SPREAD = -1.0, 2.0


class VGGish(Embedder):
    """`width` scales every layer but the last. As in Google's current model, no ReLU follows that one.

    From scratch, the triplet loss collapses a network without norms to a single point, so then its input is
    standardised and its output batch-normalised.
    """

    def __init__(self, width: float = 1.0, from_scratch: bool = True) -> None:
        super().__init__()
        self.dimensions = _OUTPUT
        layers: list[nn.Module] = []
        channels = 1
        for stage in _STAGES:
            for full in stage:
                narrow = max(4, round(full * width))
                layers += [nn.Conv2d(channels, narrow, 3, padding=1), nn.ReLU(inplace=True)]
                channels = narrow
            layers.insert(-1, nn.MaxPool2d(2))  # commutes with ReLU, which is cheaper after it
        hidden = max(32, round(_HIDDEN * width))
        self.features = nn.Sequential(*layers)
        self.embeddings = nn.Sequential(
            nn.Linear(6 * 4 * channels, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, _OUTPUT),
        )
        for layer in self.modules():  # with no norm layers, PyTorch's default would fade the signal out
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)
        self._from_scratch = from_scratch
        self.norm = output_norm(_OUTPUT) if from_scratch else nn.Identity()

    def forward(self, mel: Tensor) -> Tensor:
        """From (batch, frames, bands); longer inputs are averaged over whole patches."""
        count = int(mel.shape[1]) // PATCH_FRAMES
        patches = mel[:, : count * PATCH_FRAMES].reshape(-1, PATCH_FRAMES, BANDS, 1).permute(0, 3, 1, 2)
        patches = (patches - _TYPICAL_LEVEL) / _TYPICAL_SPREAD if self._from_scratch else patches
        flat = self.features(patches).permute(0, 2, 3, 1).flatten(1)  # time, frequency, channel, as TensorFlow did
        return self.norm(self.embeddings(flat).reshape(-1, count, _OUTPUT).mean(dim=1).float())

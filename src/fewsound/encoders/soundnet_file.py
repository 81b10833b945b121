"""SoundNet's conv5, averaged over time, from a file of weights that the user supplies."""

from pathlib import Path

import torch

from fewsound.common.arrays import Floats
from fewsound.common.trained import digest
from fewsound.encoders.foreign import ForeignEncoder
from fewsound.encoders.networks.pretrained import load_pretrained
from fewsound.encoders.networks.soundnet import SoundNet
from fewsound.encoders.windows import Windows

_WINDOW_SECONDS = 5


class SoundNetEncoder(ForeignEncoder):
    def __init__(self, path: Path) -> None:
        self.name, self._network = str(path.resolve()), SoundNet().eval()
        self._windows = Windows("waveform", _WINDOW_SECONDS)
        self.sample_rate = self._windows.sample_rate
        self.window_length = _WINDOW_SECONDS * self.sample_rate
        load_pretrained(self._network, path)
        self.fingerprint = digest(b"".join(weight.numpy().tobytes() for weight in self._network.state_dict().values()))
        self.probe()

    @torch.no_grad()
    def vector(self, samples: Floats) -> Floats:
        return self._network(torch.from_numpy(self._windows(samples)[0]))[0].numpy()

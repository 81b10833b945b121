"""Weights that the user supplies, read without running any code from the file."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.encoders.networks.soundnet import SoundNet, soundnet_names


def load_pretrained(network: nn.Module, path: Path) -> None:
    """Layers that the network lacks, such as SoundNet's conv6 to conv8, are ignored."""
    state = _read(path)
    state = soundnet_names(state) if isinstance(network, SoundNet) else state
    kind = type(network).__name__
    wanted = {name: own for name, own in network.state_dict().items() if not name.endswith("num_batches_tracked")}
    for name, own in wanted.items():
        if name not in state:
            raise FewsoundError(f"{path}: has no {name}, so it does not hold {kind} weights in a known layout")
        if state[name].shape != own.shape:
            raise FewsoundError(
                f"{path}: its {name} is {tuple(state[name].shape)}, where this {kind} needs {tuple(own.shape)}; "
                "published weights need --width 1"
            )
        if not state[name].isfinite().all():
            raise FewsoundError(f"{path}: its {name} holds values that are not finite")
    network.load_state_dict({name: state[name] for name in wanted}, strict=False)


def _read(path: Path) -> dict[str, Tensor]:
    with naming_os_errors(path):
        path.open("rb").close()
    try:
        stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # unpickling raises almost anything
        raise FewsoundError(
            f"{path}: is not a PyTorch or safetensors file of plain tensors; a file that would run code is refused"
        ) from error
    stored = stored.get("state_dict", stored) if isinstance(stored, Mapping) else None
    if not isinstance(stored, Mapping):
        raise FewsoundError(f"{path}: does not hold a dictionary of tensors")
    return {str(name).removeprefix("module."): value for name, value in stored.items() if isinstance(value, Tensor)}

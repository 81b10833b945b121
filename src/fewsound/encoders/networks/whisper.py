"""Whisper's encoder: one clip at its own length, stopping at the last block needed. It is exported without weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewsound.audio.mel import MelFrontEnd
from fewsound.encoders.networks.pooling import EMPHASIS, Heard, PowerLevels, mean_and_spread, pair_means

WHISPER_MEL = MelFrontEnd(bands=80, fft_size=400, scale="slaney")
WIDTHS = {"whisper-tiny": 384, "whisper-base": 512, "whisper-small": 768}
# The states that each kind pools: 0 is the stem, and n the nth block.
TAPS = {
    "whisper-tiny": {"sounds": (1,), "voices": (0, 1), "words": (2, 3, 4)},
    "whisper-base": {"sounds": (3,), "voices": (0, 1, 2), "words": (3, 4)},
    "whisper-small": {"sounds": (5,), "voices": (0, 1, 3), "words": (5, 7)},
}
_DEPTH, _POSITIONS, _HEAD_WIDTH = 8.0, 1500, 64
_PEAK = 1.0  # every clip is brought to this log10 mel power, typical of speech
_SILENCE_AROUND_WORDS = 30  # frames; the later blocks hear a word better when it does not fill their input
_FIRST_SPIKY_BLOCK = 2


class _Linear(nn.Module):
    """Its weight is (inputs, outputs), so that the graph multiplies by it as it stands."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, rows: Tensor) -> Tensor:
        return rows @ self.weight if self.bias is None else rows @ self.weight + self.bias


def _convolve(rows: Tensor, layer: _Linear, stride: int) -> Tensor:
    """Three frames wide, as one matrix product, which is fast in 8 bits."""
    padded = functional.pad(rows, (0, 0, 1, 1))
    return functional.gelu(layer(torch.cat([padded[:-2:stride], padded[1:-1:stride], padded[2::stride]], dim=1)))


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj, self.v_proj, self.out_proj = (_Linear(width, width) for _ in range(3))
        self.k_proj = _Linear(width, width, bias=False)
        self._width = width

    def forward(self, rows: Tensor) -> Tensor:
        queries, keys, values = (
            layer(rows).reshape(-1, self._width // _HEAD_WIDTH, _HEAD_WIDTH)
            for layer in (self.q_proj, self.k_proj, self.v_proj)
        )
        scores = queries.transpose(0, 1) @ keys.permute(1, 2, 0) * _HEAD_WIDTH**-0.5
        mixed = scores.softmax(dim=-1) @ values.transpose(0, 1)
        return self.out_proj(mixed.transpose(0, 1).reshape(-1, self._width))


class _Block(nn.Module):
    def __init__(self, width: int, spiky: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = _Attention(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = _Linear(width, 4 * width), _Linear(4 * width, width)
        self.final_layer_norm = nn.LayerNorm(width)
        self._spiky = spiky

    def forward(self, state: Tensor) -> Tensor:
        state = state + self.self_attn(self.self_attn_layer_norm(state))
        hidden = functional.gelu(self.fc1(self.final_layer_norm(state)))
        if not self._spiky:
            return state + self.fc2(hidden)
        # A few frames are far larger than the rest. Levelling them lets all share one 8-bit scale.
        peaks = hidden.amax(dim=1, keepdim=True).clamp(min=1)
        return state + self.fc2.bias + (hidden / peaks) @ self.fc2.weight * peaks


class Whisper(nn.Module):
    """Its parameters have the names of the published ones, and the shapes that `whisper_weights` gives."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _Linear(3 * WHISPER_MEL.bands, width), _Linear(3 * width, width)
        self.embed_positions = nn.Embedding(_POSITIONS, width)
        self.layers = nn.ModuleList(_Block(width, number >= _FIRST_SPIKY_BLOCK) for number in range(blocks))
        self._width = width

    def forward(self, features: Tensor) -> list[Tensor]:
        """From (frames, 80) to layer-normalised (frames / 2, width): the stem, before positions, then each block."""
        states = [_convolve(_convolve(features, self.conv1, stride=1), self.conv2, stride=2)]
        state = states[0] + self.embed_positions.weight[: states[0].shape[0]]
        for block in self.layers:
            state = block(state)
            states.append(state)
        return [functional.layer_norm(state, (self._width,)) for state in states]


class WhisperPart(nn.Module):
    """FFT magnitudes to statistics of the states that a kind taps. For words, the last of them gives the frames."""

    def __init__(self, name: str, kind: str) -> None:
        super().__init__()
        self._kind, self._taps = kind, TAPS[name][kind]
        self.levels, self.whisper = PowerLevels(WHISPER_MEL, _DEPTH), Whisper(WIDTHS[name], self._taps[-1])

    def states(self, relative: Tensor, silence: int = 0) -> list[Tensor]:
        """With so many frames of silence heard on either side."""
        if not silence:
            return self.whisper((relative + (_PEAK + 4)) / 4)
        padded = functional.pad(relative, (0, 0, silence, silence), value=-_DEPTH)
        return [state[silence // 2 : -silence // 2] for state in self.states(padded)]

    def forward(self, magnitudes: Tensor) -> Heard:
        levels, emphasis = self.levels(magnitudes), EMPHASIS[self._kind]
        states = self.states(levels.relative, _SILENCE_AROUND_WORDS if self._kind == "words" else 0)
        weights = levels.weights(emphasis, stride=2)
        pooled = [mean_and_spread(states[tap], weights, self._kind) for tap in self._taps]
        heard = {"log_weight": levels.log_weight(emphasis)}
        heard |= {name: torch.cat([tap[name] for tap in pooled]) for name in pooled[0]}
        return heard | {"frames": pair_means(states[-1])} if self._kind == "words" else heard

"""A stream of any length to pieces of bounded length, without the silence around the sound."""

from collections.abc import Iterable, Iterator

import numpy as np

from fewsound.audio.samples import Audio
from fewsound.common.arrays import Floats

# Audio whose loudest 10 ms stay below −85 dBFS is silence. Dither on 16 bits lies near −95.
SILENCE_POWER = 10**-8.5
EDGE_POWER_RATIO = 10**-4.5
HOPS_PER_SECOND = 100
PIECE_SECONDS = 30


def hop_powers(samples: Floats, hop: int) -> Floats:
    """The variance of each whole hop, so that a constant offset counts as silence."""
    hop = min(hop, len(samples))
    rows, share = samples[: len(samples) // hop * hop].reshape(-1, hop), np.float32(1 / hop)
    centred = rows - (rows @ np.full(hop, share))[:, None]
    return np.vecdot(centred, centred) * share


def sounding_pieces(blocks: Iterable[Audio]) -> Iterator[Floats]:
    """Yield trimmed pieces of up to 30 s, cut at quiet moments. Silence yields nothing."""
    held = np.zeros(0, np.float32)
    hop = 1
    for block in blocks:
        hop, longest = block.sample_rate // HOPS_PER_SECOND, block.sample_rate * PIECE_SECONDS
        # Leading zeros go first, so that they do not shift where the pieces are cut.
        held = np.concatenate([held, block.samples]) if len(held) else _skip_zeros(block.samples)
        while len(held) > longest:
            cut = longest - hop * int(hop_powers(held[longest // 2 : longest], hop)[::-1].argmin())
            yield from _trimmed(held[:cut], hop)
            held = _skip_zeros(held[cut:])
    yield from _trimmed(held, hop)


def _skip_zeros(samples: Floats) -> Floats:
    if not len(samples) or samples[0]:
        return samples
    nonzero = samples != 0
    return samples[nonzero.argmax() if nonzero.any() else len(samples) :]


def _trimmed(samples: Floats, hop: int) -> Iterator[Floats]:
    if len(samples) and not samples[-1]:
        samples = samples[: (samples != 0).tobytes().rfind(1) + 1]
    if not len(samples):
        return
    if len(samples) < 2 * hop:  # a click, framed so that it has a spectrum
        samples = np.pad(samples, hop)
    powers = hop_powers(samples, hop)
    if powers.max() >= SILENCE_POWER:
        floor = powers.max() * EDGE_POWER_RATIO
        loud = np.flatnonzero(powers >= floor)
        sound = samples[max(0, loud[0] - 1) * hop : (loud[-1] + 2) * hop]
        sound = sound - np.einsum("i->", sound) / len(sound)
        # Then to the sample, so that the frames fall on the sound alike whatever came before it.
        first, after = ((np.abs(own[: 2 * hop]) > np.sqrt(floor)).argmax() for own in (sound, sound[::-1]))
        yield sound[first : len(sound) - after] if len(sound) - first - after >= 2 * hop else sound

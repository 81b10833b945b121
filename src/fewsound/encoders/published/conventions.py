"""How each well-known model is fed, and how it is known. Their files say little or nothing of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from fewsound.encoders.foreign import PEAK
from fewsound.encoders.published.inputs import PATCH_SAMPLES, Input
from fewsound.encoders.published.network import NetworkFile


@dataclass(frozen=True)
class Conventions:
    """What goes into a network, and what is done with what comes out.

    Attributes:
        window_length: For a file that would take other lengths too.
        levels_each_window: Each window is centred and brought to `peak` by itself, and not with the whole sound.
        filling: What fills the window when the sound is shorter.
        briefest: Before that, a sound of fewer samples than this is repeated up to it.
        lead_in: Samples of that silence go first, since a spectrum's first frame tapers away a sound's start.
        takes_roots: Of the pooled embedding, so that a few strong features do not decide every cosine.
    """

    sample_rate: int
    window_length: int | None = None
    peak: float = PEAK
    levels_each_window: bool = False
    filling: Literal["silence after", "silence around", "repeats"] = "silence after"
    briefest: int = 0
    lead_in: int = 0
    takes_roots: bool = False


# All but the rate and the length were chosen on ESC-50's train and validation classes.
YAMNET = Conventions(16_000, PATCH_SAMPLES, peak=0.25, briefest=1600, lead_in=200, takes_roots=True)
# It levels each window itself. Repeating beat silence on finch syllables and on half seconds of ESC-50's animals.
BIRDNET = Conventions(48_000, 144_000, filling="repeats")
# As in perch-hoplite.
PERCH = Conventions(32_000, 160_000, peak=0.25, levels_each_window=True, filling="silence around")
# Its makers repeat short utterances in training, and silence would shift the mean that is taken from each band.
WESPEAKER = Conventions(16_000, filling="repeats")

_YAMNET_WIDTH, _YAMNET_CLASSES = 1024, 521
_PERCH_WIDTHS = (1280, 1536)  # the first Perch and SurfPerch; Perch 2


def is_shaped_like_a_classifier(fed: Input) -> bool:
    return fed.form == "patches" or fed.length in (model.window_length for model in (YAMNET, BIRDNET, PERCH))


def recognise(network: NetworkFile, fed: Input, embedding_width: Callable[[], int]) -> Conventions | None:
    if fed.form == "filterbanks":
        return WESPEAKER
    if fed.length == BIRDNET.window_length:
        return BIRDNET
    if fed.length == PERCH.window_length:  # which is also ten seconds at 16 kHz
        return PERCH if "spatial_embedding" in network.outputs or embedding_width() in _PERCH_WIDTHS else None
    has_its_classes = any(network.widths.get(output) == _YAMNET_CLASSES for output in network.outputs.values())
    if fed.form == "patches" or fed.length == PATCH_SAMPLES or has_its_classes:
        return YAMNET if embedding_width() == _YAMNET_WIDTH else None
    return None

"""Audio as a browser can play it and show it."""

import math

import av
import numpy as np
from fastapi import Response

from fewsound.audio import Audio
from fewsound.audio.encode import encode, levelled
from fewsound.audio.overview import overview
from fewsound.audio.resample import resample
from fewsound.audio.samples import LOWEST_RATE, join

LONGEST_SECONDS = 60.0
_LONGEST_HEARD_SECONDS = 120.0
_HIGHEST_RATE = 48_000
_LOWEST_DRAWN_RATE, _HIGHEST_DRAWN_RATE = 4000, 192_000
_MARGIN, _FEWEST_ROWS, _HALF_WINDOW = 1.4, 16, 256
_COLUMNS = 700
_COLOURS = np.array([[14, 17, 33], [43, 38, 110], [150, 52, 128], [240, 110, 76], [254, 201, 112], [255, 250, 224]])
_CACHING = {"Cache-Control": "private, max-age=600"}


def playable(audio: Audio, slowdown: float, byte_range: str | None) -> Response:
    """Slowed as the model hears it. Browsers seek only in audio whose server honours ranges."""
    rate = int(np.clip(audio.sample_rate / slowdown, 8000, _HIGHEST_RATE))
    kept = Audio(audio.samples[: round(_LONGEST_HEARD_SECONDS / slowdown * audio.sample_rate)], audio.sample_rate)
    data = encode(levelled(_slowed(kept, slowdown, rate)))
    headers, (first, _, last) = (
        _CACHING | {"Accept-Ranges": "bytes"},
        (byte_range or "").removeprefix("bytes=").partition("-"),
    )
    if not first.isdecimal() or int(first) >= len(data):
        return Response(data, headers=headers, media_type="audio/wav")
    part = data[int(first) : max(int(last), int(first)) + 1 if last.isdecimal() else None]
    return Response(
        part, 206, headers | {"Content-Range": f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"}, "audio/wav"
    )


def _slowed(audio: Audio, slowdown: float, rate: int) -> Audio:
    return Audio(join(resample([audio], round(rate * slowdown))).samples, rate)


def spectrogram(audio: Audio, slowdown: float, band: tuple[float, float] | None) -> Response:
    """Of the audio at that speed, over the band and a margin, or else over all that the file holds."""
    low, high = (band[0] / _MARGIN, band[1] * _MARGIN) if band else (0, audio.sample_rate / 2)
    wanted = max(min(2 * high, audio.sample_rate), LOWEST_RATE) / slowdown
    rate = math.ceil(np.clip(wanted, _LOWEST_DRAWN_RATE, _HIGHEST_DRAWN_RATE))
    heard = _slowed(audio, slowdown, rate)
    padded = Audio(np.pad(heard.samples, _HALF_WINDOW * (1 if rate <= 24_000 else 2), "reflect"), rate)
    drawn = overview([padded], _COLUMNS, heard.seconds / _COLUMNS)
    first, last = np.searchsorted(drawn.band_hz * slowdown, [low, high]).tolist()
    spare = max(0, _FEWEST_ROWS - (last - first)) // 2
    picture = drawn.picture[max(0, first - spare) : last + spare][::-1]
    stops = np.linspace(0, 1, len(_COLOURS))
    pixels = np.stack([np.interp(picture, stops, channel) for channel in _COLOURS.T], axis=-1).astype(np.uint8)
    codec = av.CodecContext.create("png", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.height, codec.width, codec.pix_fmt = *picture.shape, "rgb24"
    packets = codec.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")) + codec.encode(None)
    return Response(b"".join(map(bytes, packets)), headers=_CACHING, media_type="image/png")

"""Audio as a browser can play it and show it."""

import av
import numpy as np
from fastapi import Response

from fewsound.audio import Audio, load_audio
from fewsound.audio.encode import encode, levelled
from fewsound.audio.overview import overview

LONGEST_SECONDS = 60.0
_HIGHEST_RATE = 48_000
_COLUMNS = 700
_COLOURS = np.array([[14, 17, 33], [43, 38, 110], [150, 52, 128], [240, 110, 76], [254, 201, 112], [255, 250, 224]])
_CACHING = {"Cache-Control": "private, max-age=600"}


def playable(audio: Audio, slowdown: float, byte_range: str | None) -> Response:
    """Slowed as the model hears it. Browsers seek only in audio whose server honours ranges."""
    heard = Audio(audio.samples, max(1000, round(audio.sample_rate / slowdown)))
    data = encode(levelled(load_audio(heard, int(np.clip(heard.sample_rate, 8000, _HIGHEST_RATE)))))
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


def spectrogram(audio: Audio) -> Response:
    picture = overview([audio], _COLUMNS, audio.seconds / _COLUMNS).picture[::-1]
    stops = np.linspace(0, 1, len(_COLOURS))
    pixels = np.stack([np.interp(picture, stops, channel) for channel in _COLOURS.T], axis=-1).astype(np.uint8)
    codec = av.CodecContext.create("png", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.height, codec.width, codec.pix_fmt = *picture.shape, "rgb24"
    packets = codec.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")) + codec.encode(None)
    return Response(b"".join(map(bytes, packets)), headers=_CACHING, media_type="image/png")

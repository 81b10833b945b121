import struct
from pathlib import Path

import av
import numpy as np

from fewsound import Audio
from fewsound.audio.encode import encode

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def tone(seconds=1.0, hz=440.0, rate=16_000, level=0.5):
    return (level * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def write_wav(path, samples, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(samples if isinstance(samples, Audio) else Audio(samples, rate)))
    return path


def float_wav(channels, rate=16_000, length=None, tail=b""):
    """The bytes of a float WAV, from (channels, samples), with any data length in its header."""
    channels = np.atleast_2d(channels).astype("<f4")
    data, count = channels.T.tobytes(), len(channels)
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 3, count, rate, 4 * rate * count, 4 * count, 32)
    body += b"data" + struct.pack("<I", len(data) if length is None else length) + data + tail
    return b"RIFF" + struct.pack("<I", len(body)) + body


def write_coded(path, samples, codec, rate=16_000, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def sound_of(path):
    """The class of one of the demo's recordings."""
    return Path(path).stem.split("-")[0]


def unit_rows(rng, *shape):
    vectors = rng.standard_normal(shape).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

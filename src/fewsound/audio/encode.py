"""Samples to the bytes of a file, and back."""

import io

import numpy as np

from fewsound.audio.resample import mono_frame
from fewsound.audio.samples import Audio, to_float
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError

_CODECS = {"wav": "pcm_s16le", "flac": "flac"}


def encode(audio: Audio, container: str = "wav") -> bytes:
    """A 16-bit WAV or FLAC file. Samples beyond ±1 are clipped."""
    import av

    pcm = np.clip(np.rint(audio.samples * 32768), -32768, 32767).astype(np.int16)
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container, container_options={"fflags": "+bitexact"}) as output:
        stream = output.add_stream(_CODECS[container], rate=audio.sample_rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.cctx.format = "s16"
        output.mux(stream.encode(mono_frame(pcm, audio.sample_rate)))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def levelled(audio: Audio) -> Audio:
    """At a level fit for listening."""
    return Audio(audio.samples * (0.9 / max(float(np.abs(audio.samples).max()), 1e-3)), audio.sample_rate)


def decode_flac(data: bytes) -> Floats:
    """The samples of a FLAC file written by `encode`."""
    import av

    try:
        with av.open(io.BytesIO(data), "r", format="flac") as container:
            return to_float(np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)]))
    except (av.FFmpegError, ValueError) as error:
        raise FewsoundError("the model file is damaged (its audio cannot be decoded)") from error

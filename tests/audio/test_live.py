import io
import os
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import tone, write_coded
from wav_files import chunk, riff, wav_format

from fewsound import FewsoundError
from fewsound.audio import live


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.ogg", "libopus"), ("raw", None)])
def test_a_pipe_is_read_without_a_word_from_ffmpeg(tmp_path, capfd, name, codec):
    data = write_coded(tmp_path / name, tone(), codec).read_bytes() if codec else bytes(32_000)
    blocks = live.piped(io.BytesIO(data), None if codec else 16_000)
    assert sum(block.seconds for block in blocks) == pytest.approx(1, abs=0.03)
    assert capfd.readouterr().err == ""


def test_samples_that_ffmpeg_would_misread_are_refused():
    with pytest.raises(FewsoundError, match="24-bit"):
        list(live.piped(io.BytesIO(riff(wav_format(24, width=4), chunk(b"data", bytes(64_000))))))


def test_a_pipe_that_stalls_is_reported(monkeypatch):
    reading, writing = os.pipe()
    told = []
    monkeypatch.setattr(live, "_STALLED_SECONDS", 0.01)
    monkeypatch.setattr(live, "warn", lambda message: told.append(message) or ended.set())
    ended = threading.Event()
    os.write(writing, bytes(32_000))
    threading.Thread(target=lambda: (ended.wait(30), os.close(writing))).start()
    with os.fdopen(reading, "rb") as pipe:
        assert sum(block.seconds for block in live.piped(pipe, 16_000)) == pytest.approx(1)
    assert "sent nothing" in told[0]


@pytest.mark.parametrize(("asked", "rate"), [(None, 44_100), (384_000, 384_000)])
def test_the_microphone_opens_at_the_rate_asked(monkeypatch, asked, rate):
    @contextmanager
    def stream(samplerate, blocksize, device, channels, dtype, callback):
        callback(np.zeros((blocksize, channels), dtype), blocksize, None, SimpleNamespace(input_overflow=False))
        assert samplerate == rate
        yield

    device = {"default_samplerate": 44_100.0, "max_input_channels": 1}
    module = SimpleNamespace(InputStream=stream, query_devices=lambda *_: device, PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    monkeypatch.setattr(live, "require_extra", lambda *_: None)
    assert next(live.microphone(sample_rate=asked)).sample_rate == rate

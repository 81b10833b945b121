import numpy as np
import pytest
from helpers import write_coded, write_wav

from fewsound.audio.decode import decode_file
from fewsound.audio.samples import join


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.wav", None), ("b.wav", "pcm_s24le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.m4a", "alac")],
)
def test_a_stretch_is_the_same_samples_as_in_the_whole_file(tmp_path, rng, name, codec):
    samples = 0.1 * rng.standard_normal(12 * 16_000)
    path = write_coded(tmp_path / name, samples, codec) if codec else write_wav(tmp_path / name, samples)
    whole = join(decode_file(path)).samples
    for start in (0.32, 2.56, 7.777):
        stretch = join(decode_file(path, seek=start, most=1.5)).samples
        assert 1.5 * 16_000 <= len(stretch) < 2 * 16_000
        np.testing.assert_allclose(stretch, whole[round(start * 16_000) :][: len(stretch)], atol=1e-3)

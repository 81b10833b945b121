"""WAV files as recorders write them, and as cards damage them."""

import struct
import warnings
import zlib

import numpy as np
import pytest
from helpers import tone, write_coded
from wav_files import audiomoth_comment, broadcast, chunk, guano, riff, sixteen_bit, wav_format

from fewsound import FewsoundError, FewsoundWarning, load_audio
from fewsound.audio import recording_clock
from fewsound.audio.probing import read_span, seconds_of

SOUND = tone(1.0, level=0.2) + np.random.default_rng(0).normal(0, 0.01, 16_000)


def read(tmp_path, data, **options):
    (tmp_path / "a.wav").write_bytes(data)
    return load_audio(tmp_path / "a.wav", **options).samples


def integers(samples, bits, width, order="little", shift=0):
    values = np.rint(np.ravel(samples) * 2 ** (bits - 1)).astype(np.int64) << shift
    return b"".join(int(value).to_bytes(width, order, signed=True) for value in values)


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("bits", [16, 24, 32])
def test_big_endian_samples(tmp_path, bits, extensible):
    data = integers(np.column_stack([SOUND / 2, SOUND]), bits, bits // 8, "big")
    form = wav_format(bits, channels=2, order=">", extensible=extensible)
    whole = riff(form, chunk(b"data", data, ">"), chunk(b"LIST", b"INFO" + b"\x7f" * 99, ">"), order=">")
    np.testing.assert_allclose(read(tmp_path, whole, channel=2), SOUND, atol=1e-4)
    assert seconds_of(tmp_path / "a.wav") == pytest.approx(1, abs=0.01)


def test_big_endian_floats(tmp_path):
    whole = riff(wav_format(32, coding=3, order=">"), chunk(b"data", SOUND.astype(">f4").tobytes(), ">"), order=">")
    np.testing.assert_allclose(read(tmp_path, whole), SOUND, atol=1e-6)


@pytest.mark.parametrize("place", ["high", "low", "low, without its sign extended"])
@pytest.mark.parametrize("bits", [20, 24])
def test_short_samples_in_four_bytes(tmp_path, bits, place):
    sound = np.concatenate([np.zeros(300_000), SOUND])
    values = np.rint(sound * 2 ** (bits - 1)).astype("<i4")
    stored = values << (32 - bits) if place == "high" else values if place == "low" else values & (2**bits - 1)
    whole = riff(wav_format(bits, width=4), chunk(b"data", stored.tobytes()))
    np.testing.assert_allclose(read(tmp_path, whole), sound, atol=1e-5)


TRAILERS = {
    "a log": b"05:30:00,battery=4.1V\r\n" * 300,
    "a log in Japanese": "電池の残量は十分です\n".encode() * 300,
    "zeros": bytes(100_000),
    "erased flash": b"\xff" * 100_000,
    "an APE tag": b"APETAGEX" + bytes(range(24)) * 9,
    "an ID3v1 tag": b"TAG" + b"\x01" * 125,
}


@pytest.mark.parametrize("tags", [b"", guano(Note="odd")])
@pytest.mark.parametrize("bits", [16, 24])
@pytest.mark.parametrize("trailer", TRAILERS)
def test_what_is_appended_to_a_whole_file_is_not_sound(tmp_path, trailer, bits, tags):
    whole = riff(wav_format(bits), chunk(b"data", integers(SOUND, bits, bits // 8)), tags)
    np.testing.assert_allclose(read(tmp_path, whole + TRAILERS[trailer]), SOUND, atol=1e-4)


@pytest.mark.parametrize("trailer", [zlib.compress(SOUND.tobytes()), sixteen_bit(SOUND)], ids=["archive", "WAV"])
def test_another_file_after_a_whole_one_is_left_out_with_a_warning(tmp_path, trailer):
    with pytest.warns(FewsoundWarning, match=f"{len(trailer):,} bytes follow"):
        assert len(read(tmp_path, sixteen_bit(SOUND) + trailer)) == len(SOUND)


@pytest.mark.parametrize("before", [0, 0.001, 0.25])
@pytest.mark.parametrize("after", [0, 0.001, 0.25])
def test_sound_after_a_stale_length_is_kept_however_its_level_changes(tmp_path, rng, before, after):
    first, rest = rng.normal(0, before, 8000), np.concatenate([rng.normal(0, after, 8000), SOUND])
    assert len(read(tmp_path, sixteen_bit(first) + sixteen_bit(rest)[44:])) == 32_000


def test_an_odd_chunk_without_its_pad_byte(tmp_path):
    data = chunk(b"data", integers(SOUND, 16, 2))
    np.testing.assert_allclose(
        read(tmp_path, riff(wav_format(16), chunk(b"note", b"odd")[:-1], data)), SOUND, atol=1e-4
    )


def test_a_time_expanded_file_is_named(tmp_path):
    with pytest.warns(FewsoundWarning, match="10 times slower"):
        read(tmp_path, sixteen_bit(SOUND, after=guano(TE=10)))


def valid_files(folder):
    sound = SOUND[:2000]
    tags = audiomoth_comment("05:30:00 01/05/2024 (UTC-5)", " Amplitude threshold was 10.")
    yield sixteen_bit(sound, before=tags, after=guano(Timestamp="2024-05-01T05:30:00-05:00", TE=10))
    yield sixteen_bit(sound, before=broadcast(b"2024-05-01", b"05:30:00", 1))
    yield riff(wav_format(24, width=4), chunk(b"data", integers(sound, 24, 4)))
    yield riff(wav_format(24, order=">"), chunk(b"data", integers(sound, 24, 3, "big"), ">"), order=">")
    yield riff(wav_format(16, channels=2, extensible=True), chunk(b"data", integers(sound, 16, 2)))
    for codec in ("pcm_u8", "pcm_s24le", "pcm_f32le", "pcm_mulaw", "adpcm_ima_wav", "adpcm_ms", "libmp3lame"):
        yield write_coded(folder / "valid.wav", sound, codec).read_bytes()
    yield write_coded(folder / "valid.wav", sound, "pcm_s16le", rf64="always").read_bytes()


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        # Most of what can go wrong is in the header, or in the tags at the end.
        at = int(rng.choice([rng.integers(80), rng.integers(500), rng.integers(len(data) + 1), -rng.integers(90)]))
        count = int(rng.choice([1, 2, 4, 50]))
        match rng.integers(6):
            case 0:
                data[at : at + count] = rng.bytes(count)
            case 1:
                extreme = rng.choice([0, 1, 3, 24, 0xFFFE, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF])
                data[at & ~1 : (at & ~1) + min(count, 4)] = struct.pack("<I", extreme)[:count]
            case 2:
                del data[at : at + count]
            case 3:
                data[at:at] = rng.bytes(count)
            case 4:
                del data[at:]
            case 5:
                data[at : at + 1] = rng.choice([b"9", b"-", b"+", b":", b"\n"])
    return bytes(data)


def test_a_mutated_file_gives_a_result_or_an_error_that_names_it(tmp_path, rng, capfd):
    path, outcomes = tmp_path / "20240501_053000T.wav", []
    readers = (
        lambda: np.isfinite(load_audio(path).samples).all(),
        lambda: np.isfinite(read_span(path, 0.01, 0.05).samples).all(),
        lambda: seconds_of(path) >= 0,
        lambda: recording_clock(path).time_at(1).year > 1970,
    )
    for valid in list(valid_files(tmp_path)):
        for _ in range(60):
            path.write_bytes(mutated(valid, rng))
            for reader in readers:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", FewsoundWarning)
                    try:
                        assert reader()
                        outcomes.append("read")
                    except FewsoundError as error:
                        assert path.name in str(error)
                        outcomes.append("refused")
    assert 0.2 < outcomes.count("read") / len(outcomes) < 0.9
    assert capfd.readouterr().err == ""

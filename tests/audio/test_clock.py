from datetime import UTC, datetime

import av
import numpy as np
import pytest
from helpers import tone
from wav_files import audiomoth_comment, broadcast, chunk, guano, sixteen_bit

import fewsound
from fewsound import FewsoundError, FewsoundWarning
from fewsound.audio import NameTimes, recording_clock


@pytest.fixture
def clock(tmp_path):
    def of(name, tags=b"", pattern=None, zone=None):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sixteen_bit(tone(0.1), after=tags))
        return recording_clock(path, NameTimes(pattern, zone))

    return of


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("20240501_053000.WAV", "2024-05-01T05:30:00"),
        ("S4A01234_0+1_20240501$053000_000.wav", "2024-05-01T05:30:00"),
        ("pond 2024-05-01 05.30.00.wav", "2024-05-01T05:30:00"),
        ("20240501053000.wav", "2024-05-01T05:30:00"),
        ("20240501_053000-0001.wav", "2024-05-01T05:30:00"),
        ("20240501_053000Zoo.wav", "2024-05-01T05:30:00"),
        ("20240501_053000Z.wav", "2024-05-01T05:30:00+00:00"),
        ("20240501T053000+1000_REC.wav", "2024-05-01T05:30:00+10:00"),
        ("20240501T053000.25-0330.wav", "2024-05-01T05:30:00.250000-03:30"),
        ("67416073.201203120059.wav", "2020-12-03T12:00:59"),
        ("5147.200101010101.wav", "2020-01-01T01:01:01"),
        ("20241301_053000.wav", None),
        ("01052024_053000.wav", None),
        ("ZOOM0007.WAV", None),
        ("20240501_053000_00015.250.wav", None),
        ("0.912_1_20240501_053000_12.0s_15.0s.wav", None),
    ],
)
def test_names(clock, name, start):
    found = clock(name)
    assert (found and found.start.isoformat()) == start


@pytest.mark.parametrize(
    ("tags", "start"),
    [
        (audiomoth_comment("05:30:00 01/05/2024 (UTC)"), "2024-05-01T05:30:00+00:00"),
        (audiomoth_comment("05:30:00 01/05/2024 (UTC+5:45)"), "2024-05-01T05:30:00+05:45"),
        (audiomoth_comment("05:30:00.125 01/05/2024 (UTC-3:30)"), "2024-05-01T05:30:00.125000-03:30"),
        (guano(Timestamp="2024-05-01 05:30:00"), "2024-05-01T05:30:00"),
        (guano(Timestamp="2024-05-01T05:30:00.5-07:00"), "2024-05-01T05:30:00.500000-07:00"),
        (guano(Note="two\nlines", Timestamp="2024-05-01T05:30:00Z"), "2024-05-01T05:30:00+00:00"),
        (broadcast(b"2024:05:01", b"05-30-00", 19_800 * 16_000 + 4000), "2024-05-01T05:30:00.250000"),
        (broadcast(b"2024-05-01", b"05:30:00", 3600 * 16_000), "2024-05-01T05:30:00"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("name", ["0007.wav", "20240501_053000.wav"])
def test_recorders_notes(clock, name, tags, start):
    assert clock(name, tags).start.isoformat() == start


@pytest.mark.parametrize(
    "tags",
    [
        guano(Timestamp="at dusk"),
        audiomoth_comment("00:00:12 01/01/1970 (UTC)"),
        broadcast(b"0000-00-00", b"00:00:00", 0),
        chunk(b"bext", b""),
    ],
    ids=range(4),
)
def test_notes_without_a_time_leave_the_name(clock, tags):
    assert clock("0007.wav", tags) is None
    assert clock("20240501_053000.wav", tags).start == datetime(2024, 5, 1, 5, 30)


def test_a_name_overrules_notes_unless_it_is_the_same_moment_in_utc(clock):
    tags = guano(Timestamp="2024-05-01T07:30:00+02:00")
    assert clock("20240501_053000.wav", tags).start.isoformat() == "2024-05-01T07:30:00+02:00"
    with pytest.warns(FewsoundWarning, match="using the name"):
        assert clock("20240501_073100.wav", tags).start == datetime(2024, 5, 1, 7, 31)


def test_a_comment_that_was_kept_in_a_flac(tmp_path):
    with av.open(str(tmp_path / "6631D358.flac"), "w") as container:
        container.metadata["comment"] = "Recorded at 05:30:00 01/05/2024 (UTC) by AudioMoth 24F319"
        stream = container.add_stream("flac", rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone()[None], "flt", "mono")
        frame.sample_rate = 16_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert recording_clock(tmp_path / "6631D358.flac").start == datetime(2024, 5, 1, 5, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "pattern", "zone", "start"),
    [
        ("site3_010524_0530.wav", "%d%m%y_%H%M", None, "2024-05-01T05:30:00"),
        ("2024-05-01/north (2) 053000.wav", "%Y-%m-%d/*%H%M%S", "UTC-5", "2024-05-01T05:30:00-05:00"),
        ("01May2024 05.30PM.wav", "%d%b%Y %I.%M%p", "+05:30", "2024-05-01T17:30:00+05:30"),
        ("2024.122.0530.wav", "%Y.%j.%H%M", "utc", "2024-05-01T05:30:00+00:00"),
        ("1714541400.wav", "%s", "-05:00", "2024-05-01T05:30:00+00:00"),
        ("6631D358.WAV", "%h", None, "2024-05-01T05:30:00+00:00"),
        ("20240501_053000.wav", None, "Europe/Oslo", "2024-05-01T05:30:00+02:00"),
        ("20240101_053000.wav", None, "Europe/Oslo", "2024-01-01T05:30:00+01:00"),
    ],
)
def test_a_pattern_and_a_zone(clock, name, pattern, zone, start):
    assert clock(name, b"", pattern, zone).start.isoformat() == start


def test_a_recording_that_runs_into_summer_time(clock):
    night = clock("20240331_013000.wav", zone="Europe/Oslo")
    assert night.time_at(3 * 3600) == datetime(2024, 3, 31, 3, 30, tzinfo=UTC)


def test_a_pattern_or_zone_that_cannot_work_is_named(clock):
    for pattern, zone, cause in [("%H%M%S", None, "a day"), ("%Y%m%d%Q", None, "%Q"), (None, "Mars/Gale", "zone")]:
        with pytest.raises(FewsoundError, match=cause):
            NameTimes(pattern, zone)
    with pytest.warns(FewsoundWarning, match="does not fit"):
        assert clock("0007.wav", b"", "%d%m%Y") is None


def test_a_time_expanded_file_lasts_less_by_the_clock(clock):
    assert clock("20240501_053000.wav", guano(TE=10)).time_at(30) == datetime(2024, 5, 1, 5, 30, 3)


def test_a_triggered_recording_counts_what_it_left_out(tmp_path):
    samples = np.rint(tone(3.0) * 32767)
    for block, count in [(20, 625), (60, 1250)]:  # 10 s and 20 s; the header fills 44 bytes of the first block
        bits = [1 if count >> bit & 1 else -1 for bit in range(32)]
        samples[256 * block - 22 : 256 * block + 234] = bits + [0] * 224
    (path := tmp_path / "20240501_053000T.WAV").write_bytes(sixteen_bit(samples / 32767))
    clock = recording_clock(path)
    passed = [(clock.time_at(seconds) - clock.start).total_seconds() for seconds in (0.2, 0.5, 2)]
    assert passed == pytest.approx([0.2, 0.5 + 10 - 0.016, 2 + 30 - 0.032])


def test_detect_takes_a_pattern_and_its_clips_keep_their_times(model, night, tmp_path, cli):
    model.save(tmp_path / "m.fewsound")
    (path := tmp_path / "310524_2359.wav").write_bytes((night / "night.wav").read_bytes())
    times = ["--time-pattern", "%d%m%y_%H%M", "--time-zone", "-05:00"]
    status, out, _ = cli("detect", tmp_path / "m.fewsound", path, *times, "--clips", tmp_path / "found")
    events = fewsound.load(tmp_path / "m.fewsound").detect(path, time_pattern="%d%m%y_%H%M", time_zone="-05:00")
    assert status == 0 and events[0].time == f"2024-05-31T23:59:{events[0].start:06.3f}-05:00" and events[0].time in out
    clips = [recording_clock(clip).start for clip in (tmp_path / "found").glob("*/*.wav")]
    assert sorted(clips) == sorted(datetime.fromisoformat(event.time) for event in events)

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import fewsound
from fewsound import FewsoundError, FewsoundWarning
from fewsound.common.locking import exclusive
from fewsound.indexing import layers, updating
from fewsound.indexing.frames import Layer
from fewsound.indexing.sites import read_sites

NORTH, EMPTY = "north/20240501_040000.flac", "south/deep/20240504_050000.flac"


def contents(index):
    files = [*Path(index).glob("frames/*/*"), Path(index, "recordings.sqlite")]
    return {file.relative_to(index): file.read_bytes() for file in files}


def forbid_reading(monkeypatch):
    monkeypatch.setattr(layers, "frame_bytes", None)
    monkeypatch.setattr(updating, "fingerprint_of", None)


def test_recordings_have_their_site_clock_and_length(ix, here):
    assert ix.catalogue.root == here / "archive"  # the copy beside it, not the folder that was indexed
    assert [(each.site, str(each.clock.start), each.seconds) for each in ix.recordings] == [
        ("north", "2024-05-01 04:00:00", 100),
        ("north", "2024-05-02 23:59:00", 100),
        ("south", "2024-05-01 05:00:00", 100),
        ("south", "2024-05-04 05:00:00", 100),
    ]


@pytest.mark.parametrize("slowdown", [1 / 16, 0.5, 1, 1.5, 2, 3, 8, 32])
def test_an_hour_takes_under_8_megabytes_at_any_speed(finder, slowdown):
    layer = Layer.of(finder.encoder, slowdown)
    assert 3600 * 100 * slowdown / layer.cell * layer.dtype.itemsize < 7.5e6


def test_an_update_with_nothing_new_reads_no_audio(here, monkeypatch, cli):
    forbid_reading(monkeypatch)
    status, output, _ = cli("index", "archive", "-o", "a.index")
    assert status == 0 and "4 recordings from 2 sites" in output and "nothing has changed" in output


def test_an_update_follows_every_change_and_ends_as_a_fresh_index(ix, record, cli):
    ix.decide(NORTH, 10, 11, "marked", "bell")
    Path("archive/east").mkdir()
    Path("archive", NORTH).rename("archive/east/20240601_010000.flac")
    Path("archive", EMPTY).unlink()
    record(Path("archive/north/20240502_235900.flac"), {1: "bell"}, 8, seconds=5)
    record(Path("archive/loose.wav"), {}, 9, seconds=2)
    assert "1 added, 1 changed, 1 moved, 1 removed" in cli("index", "archive", "-o", "a.index")[1]
    fewsound.index("archive", "fresh.index")
    assert contents("a.index") == contents("fresh.index")
    assert [each.site for each in ix.recordings] == ["east", "archive", "north", "south"]
    assert [each.path for each in ix.decisions()] == ["east/20240601_010000.flac"]


def test_a_moved_archive_keeps_its_frames(ix, finder, monkeypatch, here):
    Path("archive").rename("elsewhere")
    for file in Path("elsewhere").rglob("*.flac"):
        os.utime(file, (1e9, 1e9))
    monkeypatch.setattr(layers, "frame_bytes", None)
    fewsound.index("elsewhere", "a.index")
    assert {Path(event.path).parents[1] for event in finder.detect(ix) if event.site == "north"} == {here / "elsewhere"}


@pytest.mark.parametrize("folder", ["unplugged", "gone", "archive/north", "other", "a.index"])
def test_a_slip_in_the_folder_loses_nothing(here, record, folder):
    before = contents("a.index")
    Path("unplugged").mkdir()
    record(Path("other/x.wav"), {}, 1, seconds=1)
    with pytest.raises(FewsoundError, match=r"no audio|no such folder|is the index of|is an index"):
        fewsound.index(folder, "a.index")
    assert contents("a.index") == before


def test_a_site_on_an_unplugged_disk_stays(here):
    Path("archive/north").rename("disk")
    Path("archive/north").symlink_to(here / "disk")
    before = fewsound.index("archive", "a.index").recordings, contents("a.index")
    Path("disk").rename("unplugged")
    with pytest.warns(FewsoundWarning, match="2 recordings.* out of reach"):
        assert (fewsound.index("archive", "a.index").recordings, contents("a.index")) == before


def test_two_updates_do_not_run_at_once(here):
    with exclusive(Path("a.index/recordings.sqlite")), ThreadPoolExecutor(1) as pool:
        assert "another fewsound process" in str(pool.submit(fewsound.index, "archive", "a.index").exception())


@pytest.mark.parametrize("output", ["archive", "m.fewsound"])
def test_what_is_not_an_index_is_never_replaced(here, output):
    with pytest.raises(FewsoundError, match="is not an index"):
        fewsound.index("archive", output, overwrite=True)


def test_a_bad_file_is_named_and_left_out(here, cli):
    Path("archive/north/bad.wav").write_text("not audio")
    status, output, errors = cli("index", "archive", "-o", "a.index")
    assert status == 1 and "bad.wav" in errors and "4 recordings" in output


def test_a_table_gives_sites_and_times_that_are_remembered(ix):
    rows = "File;Site;Start\nsouth;Río;\nC:\\x\\DEEP\\20240504_050000.flac;Top;2020/02/03 4:05\n".replace(
        "x\\", "south\\"
    )
    Path("sites.csv").write_text(rows, "utf-8")
    fewsound.index("archive", "a.index", sites="sites.csv", time_zone="+02:00")
    Path("archive", EMPTY).rename("archive/south/z.flac")
    fewsound.index("archive", "a.index")
    assert [(each.site, each.clock.start.isoformat()) for each in ix.recordings[1:]] == [
        ("north", "2024-05-02T23:59:00+02:00"),
        ("Río", "2024-05-01T05:00:00+02:00"),
        ("Top", "2020-02-03T04:05:00+02:00"),
    ]


@pytest.mark.parametrize(
    "starts",
    [("18/05/2024 14:30", "02/06/2024"), ("5/18/2024 2:30 PM", "6/2/2024"), ("18.05.2024 14:30", "2 June 2024")],
)
def test_dates_are_read_in_the_one_order_that_fits_the_table(tmp_path, starts):
    (tmp_path / "t.csv").write_text("path,start\na.wav,{}\nb.wav,{}".format(*starts))
    assert read_sites(tmp_path / "t.csv", ["a.wav", "b.wav"])[1] == {
        "a.wav": "2024-05-18T14:30:00",
        "b.wav": "2024-06-02T00:00:00",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"path,start\n{NORTH},03/02/2020 04:05", "line 2.*year first"),
        ("path,start\nnorth,2020-01-01 00:00", "is a folder"),
        ("path,site\nwest,W", "names no recording"),
        ("a,b\n1,2", "no header"),
    ],
)
def test_a_wrong_table_of_sites_is_refused(here, text, cause):
    Path("sites.csv").write_text(text)
    with pytest.raises(FewsoundError, match=cause):
        fewsound.index("archive", "a.index", sites="sites.csv")


KILLED = """
import os, sys
from fewsound.indexing.updating import UpdateOptions, update
from pathlib import Path

# A child for each point. It dies, with no tidying up, just before its n-th change to the disk.
for point in map(int, sys.argv[1:]):
    if not os.fork():
        left = point

        def count(event, arguments):
            global left
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if is_write or event in ("os.mkdir", "os.link", "os.rename", "os.remove", "sqlite3.connect"):
                if not (left := left - 1):
                    os._exit(9)

        sys.addaudithook(count)
        update(Path("small"), Path(f"{point}.index"), {}, UpdateOptions(workers=1))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("is_update", [False, True])
def test_killed_at_any_point_the_same_command_ends_with_the_same_index(tmp_path, monkeypatch, record, is_update):
    monkeypatch.chdir(tmp_path)
    points = np.random.default_rng(int(is_update)).choice(np.arange(1, 19 if is_update else 33), 7, replace=False)
    for seed in range(3):
        record(Path(f"small/{seed}.wav"), {0: "bell"}, seed, seconds=3)
    if is_update:
        before = fewsound.index("small", "before.index").recordings
        for point in points:
            shutil.copytree("before.index", f"{point}.index")
        Path("small/0.wav").unlink()
        record(Path("small/1.wav"), {}, 5, seconds=2)
        record(Path("small/3.wav"), {}, 6, seconds=2)
    after = fewsound.index("small", "whole.index").recordings
    run = subprocess.run([sys.executable, "-c", KILLED, *map(str, points)], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["9"] * len(points)
    for index in (f"{point}.index" for point in points):
        assert not is_update or fewsound.Index(index).recordings in (before, after)
        fewsound.index("small", index)
        assert contents(index) == contents("whole.index")


def test_a_resumed_run_keeps_the_frames_already_made(here, monkeypatch, finder):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(updating, "recording_clock", None)
        fewsound.index("archive/north", "b.index")
    with pytest.raises(FewsoundError, match="not finished"):
        finder.detect("b.index")
    monkeypatch.setattr(layers, "frame_bytes", None)
    assert len(fewsound.index("archive/north", "b.index").recordings) == 2


def test_a_search_during_an_update_sees_the_state_that_it_began_with(ix):
    (layer,) = ix.layers.stored()
    with ix.reading() as seen:
        Path("archive", EMPTY).unlink()
        fewsound.index("archive", "a.index")
        assert len(seen.recordings) == 4 and len(ix.recordings) == 3
        assert all(ix.layers.read(layer, each.fingerprint) for each in seen.recordings)
    fewsound.index("archive", "a.index")
    assert ix.layers.read(layer, seen.by_path[EMPTY].fingerprint) is None


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "garbage": lambda data: b"x" * len(data),
    "one name": lambda data: data.replace(b"north", b"nOrth"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_says_so_gives_its_decisions_and_can_be_repaired(ix, cli, damage):
    ix.decide(NORTH, 10, 11, "marked", "bell")
    file = Path("a.index/recordings.sqlite")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for command in (["detect", "m.fewsound", "a.index"], ["index", "archive", "-o", "a.index"]):
        status, _, errors = cli(*command)
        assert status == 2 and "a.index: the index is damaged" in errors
    assert f"{NORTH},10.000000,11.000000,bell,marked" in cli("decisions", "a.index")[1]
    assert cli("index", "archive", "-o", "a.index", "--overwrite")[0] == 0
    assert len(fewsound.Index("a.index").decisions()) == 1


def test_damaged_frames_and_answers_are_made_again(ix, finder):
    before, events = contents("a.index"), finder.detect(ix)
    file = next(Path("a.index/frames").glob(f"*/{ix.recording(NORTH).fingerprint}"))
    file.write_bytes(b"\xff" * 100 + file.read_bytes()[100:])
    Path("a.index/answers.sqlite").write_bytes(b"x" * 5000)
    assert finder.detect(ix) == events
    assert contents("a.index") == before


def test_an_index_of_a_later_format_is_refused_and_left_alone(here):
    with closing(sqlite3.connect("a.index/recordings.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(FewsoundError, match="later release"):
        fewsound.index("archive", "a.index", overwrite=True)


def test_an_index_of_format_1_opens(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/index-format-1.tar.xz", tmp_path, filter="data")
    index = fewsound.Index(tmp_path / "old.index")
    assert [(each.path, each.site, each.seconds, each.clock.start.isoformat()) for each in index.recordings] == [
        ("north/20240501_040000.wav", "Marsh", 2, "2024-05-01T04:00:00+00:00")
    ]
    assert [(each.verdict, each.label, each.was, each.end) for each in index.decisions()] == [
        ("relabelled", "owl", "dove", 1.5)
    ]


def test_a_model_at_another_speed_adds_its_frames_once_and_updates_keep_them_up(ix, demo, record):
    model = fewsound.enroll({"bell": demo / "examples/bell"}, encoder="builtin", kind="sounds", slowdown=0.5)
    with pytest.warns(FewsoundWarning, match="adding the frames of builtin .*2 × faster"):
        model.detect(ix)
    record(Path("archive/new.wav"), {1: "bell"}, 3, seconds=5)
    fewsound.index("archive", "a.index")
    assert len(ix.layers.stored()) == 2 and any(event.path.endswith("new.wav") for event in model.detect(ix))


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_a_cluster_makes_the_same_index(here):
    Path("archive/north/bad.wav").write_text("not audio")
    command = [sys.executable, "-m", "fewsound", "index", "archive", "-o", "b.index", "--ray", "local"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert run.returncode == 1 and "bad.wav" in run.stderr
    fewsound.index("archive/south", "c.index")
    frames = {name: data for name, data in contents("c.index").items() if name.parts[0] == "frames"}
    assert frames.items() <= contents("b.index").items() and len(fewsound.Index("b.index").recordings) == 4

import pytest
from helpers import tone, write_wav

from fewsound import FewsoundError, FewsoundWarning
from fewsound.corpus import read_corpus

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"


@pytest.fixture
def folder(tmp_path):
    for name in ("night.wav", "night2.WAV"):
        write_wav(tmp_path / name, tone(0.1))
    return tmp_path


def read(path, text, **options):
    path.write_text(text, "utf-8")
    return [(c.source.name, c.label, c.start, c.end, c.band) for c in read_corpus(path, **options)]


@pytest.mark.parametrize("label", ["Annotation", "species", "Common Name"])
def test_raven_selections_stand_once_whatever_their_views(folder, label):
    rows = "1\tWaveform 1\t1\t1.5\t2.5\t0\t8000\towl\n1\tSpectrogram 1\t1\t1.5\t2.5\t300\t900.5\t\n2\tSpectrogram 1\t1\t3\t4\t\t\t\n"
    expected = [("night2.WAV", "owl", 1.5, 2.5, (300, 900.5)), ("night2.WAV", "event", 3, 4, None)]
    assert read(folder / "night2.Table.1.selections.txt", f"{RAVEN}{label}\n{rows}") == expected
    assert (
        read(folder / "night2.Table.1.selections.txt", f"{RAVEN.upper()}{label}\r\n{rows.replace('.', ',')}")
        == expected
    )


def test_raven_over_several_files_needs_offsets(folder):
    rows = ["1\tS\t1\t5\t6\t1\t2\tC:\\me\\night.wav\t5", "2\tS\t1\t3605\t3607\t1\t2\tC:\\me\\night2.WAV\t5"]
    found = read(folder / "all.txt", "\n".join([f"{RAVEN}Begin Path\tFile Offset (s)", *rows]))
    assert [(name, start, end) for name, _, start, end, _ in found] == [("night.wav", 5, 6), ("night2.WAV", 5, 7)]
    with pytest.raises(FewsoundError, match="File Offset"):
        read(folder / "all.txt", "\n".join([f"{RAVEN}Begin Path\tOther", *rows]))


def test_audacity_labels_with_bands_points_and_commas(folder):
    text = "1,500000\t2,500000\tbarn owl\n\\\t300,000000\t900,000000\n\\\t1\t2\n3,000000\t4,000000\t\n\\\t-1,000000\t-1,000000\n5,000000\t5,000000\there\n6\tthere\n"
    with pytest.warns(FewsoundWarning, match="2 point"):
        assert read(folder / "night_labels.txt", text) == [
            ("night.wav", "barn owl", 1.5, 2.5, (300, 900)),
            ("night.wav", "event", 3, 4, None),
        ]


def test_a_table_that_names_no_recording_says_so(folder):
    with pytest.raises(FewsoundError, match="which recording"):
        read(folder / "Label Track.txt", "1.0\t2.0\towl\n")


def test_dcase_tables_and_their_folders(folder):
    text = "Audiofilename,Starttime,Endtime,Q\nnight.wav,1,2,POS\nnight.wav,3,4,UNK\n"
    assert [label for _, label, *_ in read(folder / "night.csv", text, unsure=True)] == ["Q", "_unsure"]
    text = "Audiofilename,Starttime,Endtime,OWL,FOX\nnight2.WAV,1,2,POS,POS\nnight2.WAV,3,4,NEG,NEG\nnight2.WAV,5,6,UNK,POS\n"
    assert [label for _, label, *_ in read(folder / "night2.csv", text)] == ["OWL", "FOX", "_other", "FOX"]
    assert len(read_corpus(folder)) == 5


def test_crowsetta_reads_what_we_read_and_what_we_write(night, tmp_path, cli):
    formats = pytest.importorskip("crowsetta").formats
    for name in ("raven", "audacity"):
        assert (
            cli(
                "detect",
                night,
                night / "night.wav",
                "--encoder",
                "builtin",
                "--format",
                name,
                "-o",
                tmp_path / f"night.{name}.txt",
            )[0]
            == 0
        )
    boxes = formats.bbox.Raven.from_file(tmp_path / "night.raven.txt").to_bbox()
    ours = read_corpus(tmp_path / "night.raven.txt")
    assert len(ours) > 10 and [(c.label, c.start, c.band) for c in ours] == [
        (b.label, b.onset, (b.low_freq, b.high_freq)) for b in boxes
    ]
    write_wav(tmp_path / "night.wav", tone(0.1))  # Audacity names no recording, so one must lie beside its labels
    segments = formats.seq.AudSeq.from_file(tmp_path / "night.audacity.txt").to_seq(round_times=False).segments
    assert [(c.label, c.start, c.end) for c in read_corpus(tmp_path / "night.audacity.txt")] == [
        (s.label, s.onset_s, s.offset_s) for s in segments
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("label", ["猫头鹰", "鸟", "сова", "بومة", "mésange", "ö", "フクロウ", "🦉"])
def test_a_label_in_any_script_is_read_as_written(folder, label, encoding):
    for name, text in (("night.txt", f"1\t2\t{label}\n"), ("t.csv", f"path,label\nnight.wav,{label}\nnight2.WAV,b\n")):
        (folder / name).write_text(text, encoding)
        assert read_corpus(folder / name)[0].label == label


@pytest.mark.parametrize(
    "line", ['"1.5"\t"2"\t"owl"', "15e-1\t2E0\towl", "1,5\t2.\towl", "start\tend\tlabel\n1.5\t2\towl"]
)
def test_audacity_numbers_as_other_programs_write_them(folder, line):
    assert read(folder / "night.txt", line + "\n") == [("night.wav", "owl", 1.5, 2, None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label,start,end\nnight.wav,owl,,2\n", "line 2: has an end but no start"),
        ("path,label,start,end\nnight.wav,owl,NaN,2\n", "line 2: has an end but no start"),
        ("l.5\t2\towl\n3\t4\towl\n", "line 1: start is 'l.5'"),
        ("1\t2\towl\n3\tfour\towl\n", "line 2: end is 'four'"),
        ("Audiofilename,Starttime,Endtime,Q\nnight.wav,1,2,POS\nnight.wav,3,4,\n", "line 3: expected POS"),
    ],
)
def test_a_cell_that_cannot_be_read_is_never_guessed(folder, text, cause):
    with pytest.raises(FewsoundError, match=cause):
        read(folder / "night.txt", text)


def test_a_dcase_column_of_notes_is_no_class(folder):
    text = "Audiofilename,Starttime,Endtime,Q,notes\nnight.wav,1,2,POS,faint\n"
    assert read(folder / "night.csv", text) == [("night.wav", "Q", 1, 2, None)]

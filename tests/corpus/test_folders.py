import pytest

from fewsound import FewsoundError, FewsoundWarning
from fewsound.corpus import Table, read_corpus

RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t1\t2\t"


@pytest.fixture
def read(put, tmp_path):
    def read(*folders, **levels):
        for folder in folders:
            put(f"{folder}/a.wav")
        return [(clip.label, clip.group or clip.split) for clip in read_corpus(Table(tmp_path, **levels))]

    return read


def test_names_that_repeat_below_the_top_may_be_the_classes(read):
    with pytest.warns(FewsoundWarning, match=r"\(north, south\) for the classes.*\(fox, owl\).*label=2"):
        read("north/fox", "north/owl", "south/fox", "south/owl")
    assert read(label=2, group=1) == [("fox", "north"), ("owl", "north"), ("fox", "south"), ("owl", "south")]
    assert {label for label, _ in read(label=1)} == {"north", "south"}
    with pytest.raises(FewsoundError, match="level of folders"):
        read(label="Species")


def test_dates_and_names_that_do_not_repeat_are_no_classes(read):
    found = read("fox/2023", "fox/2024-05", "owl/2023", "owl/2024-05", "owl/ann", "fox/bob")
    assert {label for label, _ in found} == {"fox", "owl"}


@pytest.mark.parametrize("folders", [("Train/owl", "val/fox"), ("owl/Train", "fox/val")])
def test_folders_named_for_splits_are_splits(read, folders):
    assert sorted(read(*folders)) == [("fox", "validation"), ("owl", "train")]


def test_birdnets_conventions(read):
    with pytest.warns(FewsoundWarning) as told:
        found = read("-6dB", "-owl", "fox", "fox,owl", "Noise", "owl", "Warbler, Pine")
    assert [label for label, _ in found] == ["-6dB", "_other", "fox", "Noise", "owl", "Warbler, Pine"]
    for name, warning in zip(["-owl", "Noise", "fox,owl"], told, strict=True):
        assert name in str(warning.message)


def test_tables_beside_recordings_in_subfolders_are_read(read, put):
    put("north/a.txt", f"{RAVEN}owl"), put("fox/2024/a.txt", RAVEN)
    assert read("north", "fox/2024") == [("fox", None), ("owl", None)]


def test_marks_that_class_folders_merely_hold_are_named(read, put):
    put("owl/a.txt", "1\t2\thoot")
    with pytest.warns(FewsoundWarning, match="did not use the marks in owl.a.txt"):
        assert read("fox", "owl") == [("fox", None), ("owl", None)]


def test_a_mark_in_two_formats_counts_once(read, put):
    put("a.txt", f"{RAVEN}owl"), put("a.csv", "Start (s),End (s),Common name,Confidence,File\n1,2,owl,0.9,a.wav")
    assert read(".") == [("owl", None)]

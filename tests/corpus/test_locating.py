"""A mark is cut from its own recording, wherever the table has been."""

import pytest
from helpers import tone, write_wav

from fewsound import FewsoundError, FewsoundWarning
from fewsound.corpus import Clip, read_corpus
from fewsound.corpus.clip_audio import read_clips


def raven(*paths):
    rows = [f"{n}\t1\t2\t{path}\t1" for n, path in enumerate(paths)]
    return "\n".join(["Selection\tBegin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)", *rows])


def sources(table):
    return [clip.source.resolve() for clip in read_corpus(table)]


@pytest.mark.parametrize("table", ["both.txt", "north/both.txt", "tables/2024/both.txt"])
@pytest.mark.parametrize("root", ["D:\\survey\\", "/Volumes/Field/", "\\\\server\\share\\"])
def test_the_last_folders_of_a_foreign_path_tell_namesakes_apart(put, table, root):
    files = [put("north/1.wav"), put("south/1.wav")]
    assert sources(put(table, raven(f"{root}North\\1.WAV", f"{root}south/1.wav"))) == files


def test_two_namesakes_are_never_cut_from_one_file(put):
    put("1.wav")
    with pytest.raises(FewsoundError, match="line 3: two recordings have the same name"):
        read_corpus(put("both.txt", raven("D:\\north\\1.wav", "D:\\south\\1.wav")))


def test_the_recording_beside_its_table_wins_over_a_card_that_was_reused(put):
    kept, card = put("kept/1.wav"), put("card/1.wav")
    table = put("kept/1.Table.1.selections.txt", raven(card))
    with pytest.warns(FewsoundWarning, match="beside the table"):
        assert sources(table) == [kept]
    card.write_bytes(kept.read_bytes())
    assert sources(table) == [card]


def test_a_path_that_exists_wins_over_a_mere_namesake(put):
    _, meant = put("tables/1.wav"), put("audio/1.wav")
    with pytest.warns(FewsoundWarning, match="which Begin Path names"):
        assert sources(put("tables/all.txt", raven(meant))) == [meant]


@pytest.mark.parametrize("table", ["work/results/found.csv", "elsewhere/found.csv"])
def test_results_name_their_files_from_where_the_command_ran(put, monkeypatch, table):
    night = put("work/audio/night.wav")
    monkeypatch.chdir(night.parents[1])
    results = put(table, "path,start,end,label,confidence\naudio/night.wav,1,2,owl,0.9")
    assert sources(results) == [night]
    with pytest.warns(FewsoundWarning, match="not in its own folder"):
        assert sources(put(f"{table}.typed", "path,label\naudio/night.wav,owl")) == [night]
    namesake = put(results.parent / "audio/night.wav", "another night")
    with pytest.warns(FewsoundWarning, match="two recordings of one name differ"):
        assert sources(results) == [namesake]


@pytest.mark.parametrize("table", ["marks.tsv", "metadata/marks.tsv"])
def test_bare_names_are_found_in_the_projects_audio_folder(put, table):
    night = put("Audio/night.wav")
    assert sources(put(table, "filename\tonset\toffset\tevent_label\nnight.wav\t1\t2\towl")) == [night]


def test_all_of_a_tables_paths_start_from_one_folder(put):
    put("site/a.wav"), put("b.wav")
    with pytest.raises(FewsoundError, match=r"line 3: .*b\.wav: no such file"):
        read_corpus(put("site/t.csv", "path,label\na.wav,owl\nb.wav,owl"))
    put("site/b.wav")
    with pytest.raises(FewsoundError, match="cannot tell which files"):
        read_corpus(put("site/results/t.csv", "path,label\nb.wav,owl"))


def test_marks_of_a_missing_recording_do_not_go_to_its_neighbour_unsaid(put):
    night = put("night.wav")
    assert sources(put("Labels.txt", "1\t2\towl")) == [night]
    for name in ("day.Table.1.selections.txt", "night_2.BirdNET.results.txt"):
        with pytest.raises(FewsoundError, match="which recording"):
            read_corpus(put(name, "1\t2\towl"))
    for name in ("night_2.txt", "0002.txt"):
        with pytest.warns(FewsoundWarning, match="names differ"):
            read_corpus(put(name, "1\t2\towl"))


def test_a_box_above_the_recordings_band_is_no_example(tmp_path):
    path = write_wav(tmp_path / "night.wav", tone())
    clips = [Clip(path, "bat", 0, 0.5, band=(8000, 40_000)), Clip(path, "owl", 0.5, 1, band=(0, 15_000))]
    above, within = read_clips(lambda _, blocks: sum(block.seconds for block in blocks), clips, None)
    assert "nothing above 8000 Hz" in str(above) and within == 0.5

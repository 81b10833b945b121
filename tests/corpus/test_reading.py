import pytest
from helpers import tone, write_wav
from hypothesis import given
from hypothesis import strategies as st

from fewsound import FewsoundError, FewsoundWarning
from fewsound.corpus import Clip, read_corpus, select_split
from fewsound.corpus.columns import read_rows
from fewsound.corpus.sheets import guard_cell

CLEAN = "path,label,start,end,split\nday/a.wav,mésange,0.5,1.25,test\nday/a.wav,owl,62,1234.5,train\n"
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "decimal comma": CLEAN.replace(",", ";")
    .replace("0.5", "0,5")
    .replace("1.25", "1,25")
    .replace("1234.5", "1.234,5")
    .encode(),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "title and gaps": ("sep=,\nMy birds,,\n\n" + CLEAN.replace("\n", "\n,,,,\n")).encode(),
    "headings": CLEAN.replace("path,label,start,end", " File Name ,LABEL,Start (s),End time").encode(),
    "case and spaces": CLEAN.replace("day/a.wav", "Day/A.WAV").replace("test", "Test ").replace(",", ", ").encode(),
    "clock": CLEAN.replace("62", "1:02").replace("1234.5", "0:20:34.5").encode(),
    "units": CLEAN.replace("start", "start (ms)").replace("0.5", "500").replace("62", "62 s").encode(),
}


@pytest.fixture
def table(tmp_path):
    write_wav(tmp_path / "day/a.wav", tone())
    return tmp_path / "table.csv"


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(table, form):
    table.write_bytes(SAVED[form])
    audio = table.parent / "day/a.wav"
    assert read_corpus(table) == [
        Clip(audio, "mésange", 0.5, 1.25, None, "test"),
        Clip(audio, "owl", 62, 1234.5, None, "train"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("name,what\nday/a.wav,owl", "no header with the columns path and label"),
        ("path,label\n", "no rows"),
        ("path,label,Label\nday/a.wav,a,b", "two columns"),
        ("path,label\nday/b.wav,owl", "line 2: .*b.wav: no such file"),
        ("path,label\n\nday/a.wav,", "line 3: the label is empty"),
        ("path,label,start,end\nday/a.wav,owl,0,5,1,5", "6 cells under 4"),
        ("path,label,start,end\nday/a.wav,owl,2,1", "not after the start"),
        ("path,label,start,end\nday/a.wav,owl,-1,1", "start is '-1'"),
        ("path,label,start,end\nday/a.wav,owl,0,inf", "end is 'inf'"),
        ('path,label,start,end\nday/a.wav,owl,1,"1,234"', "decimal mark or a thousands"),
        ("path,label,start (samples)\nday/a.wav,owl,100", "give it in seconds"),
        ('path,label\nday/a.wav,"owl\nday/a.wav,frog', "quote left open"),
        ("PK\x03\x04", "save the table as CSV"),
    ],
)
def test_a_bad_table_names_itself_and_the_cause(table, text, cause):
    table.write_text(text)
    with pytest.raises(FewsoundError, match=f"table.csv.*{cause}"):
        read_corpus(table)


def test_words_in_another_case_are_one_class_but_letters_are_not(table):
    table.write_text("path,label\n" + "".join(f"day/a.wav,{label}\n" for label in ["Owl", "owl", "owl", "a", "A"]))
    assert [clip.label for clip in read_corpus(table)] == ["owl", "owl", "owl", "a", "A"]


@given(st.text("=+-@'a1.", min_size=1, max_size=5))
def test_guarded_cells_are_never_formulas_and_read_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    path.write_text(f"label\n{guard_cell(text)}\n")
    assert read_rows(path, {"label": "label"}, ["label"])[0]["label"] == text
    assert guard_cell(text)[0] not in "=+-@" or abs(float(text)) >= 0


def test_class_folders_recurse_and_strays_are_reported(tmp_path):
    for name in ["owl/2023/a.wav", "me\u0301sange/b.WAV", "_Other/c.wav", "stray.wav", ".git/d.wav"]:
        write_wav(tmp_path / name, tone(0.1))
    with pytest.warns(FewsoundWarning, match="stray.wav"):
        assert [clip.label for clip in read_corpus(tmp_path)] == ["_other", "mésange", "owl"]


def test_a_manifest_wins_over_folders(table):
    table.with_name("Manifest.CSV").write_text(CLEAN, "utf-8")
    clips = read_corpus(table.parent)
    assert [clip.label for clip in select_split(clips, None)[0]] == ["mésange"]
    with pytest.raises(FewsoundError, match="choose from test, train, all"):
        select_split(clips, "validation")


def test_examples_without_classes_explain_the_layout(table):
    for path in (table.parent / "day", table.parent / "day/a.wav"):
        with pytest.raises(FewsoundError, match="folder of its own"):
            read_corpus(path)

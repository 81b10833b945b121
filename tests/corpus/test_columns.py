"""A column is understood, or named in a message; and any column can be named by the user."""

import pytest

from fewsound import FewsoundError, FewsoundWarning
from fewsound.corpus import Table, read_corpus
from fewsound.corpus.reading import read_path

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
BOX = "1\tSpectrogram 1\t1\t1.5\t2.5\t500\t2000"
OWL = [("owl", 1.5, 2.5, (500, 2000))]
PROGRAMS = {
    "R's names": "Selection\tBegin.Time..s.\tEnd.Time..s.\tLow.Freq..Hz.\tHigh.Freq..Hz.\tAnnotation\n1\t1.5\t2.5\t500\t2000\towl",
    "write.csv": '"","Begin.Time..s.","End.Time..s.","Low.Freq..Hz.","High.Freq..Hz.","Species"\n"1",1.5,2.5,500,2000,"owl"',
    "write.table": '"Begin.Time..s." "End.Time..s." "Low.Freq..Hz." "High.Freq..Hz." "Species"\n"1" 1.5 2.5 500 2000 "owl"',
    "write.table, tabs": '"Begin Time (s)"\t"End Time (s)"\t"Low Freq (Hz)"\t"High Freq (Hz)"\t"Species"\n"1"\t1.5\t2.5\t500\t2000\t"owl"',
    "janitor": "begin_time_s,end_time_s,low_freq_hz,high_freq_hz,sound_type\n1.5,2.5,500,2000,owl",
    "warbleR": "sound.files,selec,start,end,bottom.freq,top.freq,species,sel.comment\nnight.wav,1,1.5,2.5,0.5,2,owl,far",
    "t_min": "file,t_min,t_max,f_min,f_max,class\nnight.wav,1.5,2.5,500,2000,owl",
    "units at the end": "path,label,StartMs,duration_ms,low_khz,high_khz\nnight.wav,owl,1500,1000,0.5,2",
    "samples beside seconds": "path,label,start_sample,start_s,end_sample,end_s,low,high\nnight.wav,owl,24000,1.5,40000,2.5,500,2000",
    "offset and duration": "IN FILE,FOLDER,OFFSET,DURATION,fmin,fmax,MANUAL ID\nnight.wav,.,1.5,1,500,2000,owl",
    "JSON Lines": '{"path": "night.wav", "start": 1.5, "end": 2.5, "label": "owl", "low": 500, "high": 2e3, "time": null}',
    "an empty column first": f"{RAVEN}\tAnnotation\tSpecies\n{BOX}\t\towl",
    "measurements": f"{RAVEN}\tDelta Time (s)\tPeak Freq (Hz)\tAnnotation\n{BOX}\t1\t700\towl",
    "unseen characters": f"{RAVEN}\tAnnotation\n{BOX}\t\x1b[1mowl\x1b[0m\0",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_headings_of_other_programs(marks, program):
    assert marks(PROGRAMS[program]) == OWL


def test_any_heading_can_be_named_with_its_unit(marks):
    text = "Datei;Art;Anfang;Ende;unten;oben;label\nnight.wav;owl;1500;2500;0,5;2;x"
    named = {"path": "datei", "label": "Art", "start": "Anfang [ms]", "end": "Ende (ms)"}
    assert marks(text, **named, low="unten [kHz]", high="oben [kHz]") == OWL
    with pytest.raises(FewsoundError, match=r"no column 'tief' for the low; it has Datei, Art"):
        marks(text, **named, low="tief")
    with pytest.raises(FewsoundError, match="unknown column 'begin'; choose from path, label"):
        Table("t.csv", begin="Anfang")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("path,label,Anfang,Ende\nnight.wav,owl,1,2\nnight.wav,owl,3,4", "'Anfang', 'Ende'"),
        ("path,label,time\nnight.wav,owl,1\nnight.wav,owl,3", "'time'"),
        ("path,label,start,length\nnight.wav,owl,1,2\nnight.wav,owl,3,2", "the end.*'length'"),
        (f"{RAVEN}\tArt\n{BOX}\towl", "label=Art"),
        (f"{RAVEN}\tAnnotation\tSyllable\n{BOX}\t\t3", "label=Syllable"),
        ("source,start,end,label\nday.wav,1,2,owl", "path=source"),
        ("path,label,start,end,low,high\nnight.wav,owl,1,2,1.9,3.9", r"high \[kHz\]"),
        ("path,label,start,end,low,high\nnight.wav,bat,1,1.005,38,60", r"high \[kHz\]"),
        ("path,label,start,end,low,high\nnight.wav,owl,1,2,900,300", "line 2: the high frequency"),
        ("path,label,start_min,start_sec\nnight.wav,owl,1,2", "'start_min' and 'start_sec'"),
        ('path,label,note\nnight.wav,owl,"\nnight.wav,fox,x\nnight.wav,owl,"', "line 2: .*quote left open"),
        (f"{RAVEN}\tFile Offset (s)\n{BOX}\t1.5\n2\tS\t1\t61\t62\t1\t900\t1", "no `Begin File`"),
    ],
)
def test_what_would_be_misread_is_refused(marks, text, named):
    with pytest.raises(FewsoundError, match=named):
        marks(text)


@pytest.mark.parametrize(
    ("text", "named", "settled"),
    [
        ("path,label,t0,t1\nnight.wav,owl,1,2", "whole file.*'t0', 't1'", {"start": None}),
        ("path,label,start,end,lower,upper\nnight.wav,owl,1,2,300,900", "no band.*'lower', 'upper'", {"low": None, "high": None}),
        ("path,label,start,end,low_hz\nnight.wav,owl,1,2,300", "no band.*'low_hz'", {"high": None}),
        ("path,species,call type\nnight.wav,owl,song\nnight.wav,owl,alarm", "from 'species'.*'call type'", {"label": "species"}),
        ("path,label,start,end,channel\nnight.wav,owl,1,2,0", "count from 1.*'channel'", {"channel": None}),
    ],
)  # fmt: skip
def test_a_column_that_may_matter_is_named_until_the_user_settles_it(marks, text, named, settled):
    with pytest.warns(FewsoundWarning, match=named):
        read = marks(text)
    assert marks(text, **settled) == read


def test_columns_that_do_not_matter_are_only_listed(put):
    put("night.wav")
    table = put(
        "t.csv", 'File,Common name,Scientific name,from,sample rate,note\nnight.wav,owl,Strix,Ann,8000,"a,\nb, c"'
    )
    assert read_path(table).notes == [
        "Columns used: path from 'File', label from 'Common name'. "
        "Not used: 'Scientific name', 'from', 'sample rate', 'note'."
    ]


def test_a_whales_band_is_in_hertz(marks):
    assert marks("path,label,start,end,low,high\nnight.wav,fin,1,2,15,28") == [("fin", 1, 2, (15, 28))]


def test_raven_knows_no_quoting(marks):
    rows = [f"{n}\tS\t1\t{n}\t{n}.5\t1\t900\t{cells}" for n, cells in enumerate(['owl\t"', '"big" owl\t', 'owl\t"'])]
    assert [mark[0] for mark in marks("\n".join([f"{RAVEN}\tAnnotation\tNotes", *rows]))] == ["owl", '"big" owl', "owl"]


@pytest.mark.parametrize(
    ("heading", "cell", "channel", "expected"),
    [("Notes", "far", 1, 1), ("Notes", "far", 2, 2), ("Confidence", "0.9", 1, None), ("Confidence", "0.9", 2, 2)],
)
def test_a_mark_is_of_its_channel_unless_a_detector_heard_the_mix(put, heading, cell, channel, expected):
    put("night.wav")
    [clip] = read_corpus(put("night.txt", f"{RAVEN}\t{heading}\n1\tS\t{channel}\t1\t2\t1\t900\t{cell}"))
    assert (clip.label, clip.channel) == ("event", expected)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("path,label,start,end\nnight.wav,owl,1,2\nnight.wav,,3,3", "no length"),
        ("filename\tonset\toffset\tevent_label\nnight.wav\t1\t2\towl\nquiet.wav\t\t\t", "files without events"),
        ("Start (s),End (s),Common name,Confidence\n1,2,owl,0.9\n0,3,nocall,1.0", "nocall"),
        ("path,status,label,best,score_low\nnight.wav,ok,owl,owl,0.9\nbad.wav,error,,,", "no label"),
    ],
)
def test_rows_that_are_no_examples_are_left_out_and_counted(marks, text, reason):
    with pytest.warns(FewsoundWarning, match=f"left out 1 row.*{reason}"):
        assert [mark[0] for mark in marks(text)] == ["owl"]


def test_a_confidence_after_an_audacity_label_is_no_part_of_it(marks):
    assert marks("0\t3\tStrix aluco, Tawny Owl\t0.87\n") == [("Strix aluco, Tawny Owl", 0, 3, None)]
    with pytest.warns(FewsoundWarning, match="not 'owl'"):
        marks("0\t3\t500\t900\towl\n")


def test_a_word_typed_in_several_ways_is_one_class(marks):
    typed = ["barn owl", "barn owl", "Barn\xa0owl", "barn owl.", "\uff42arn owl"]
    assert {mark[0] for mark in marks("path,label\n" + "".join(f"night.wav,{t}\n" for t in typed))} == {"barn owl"}

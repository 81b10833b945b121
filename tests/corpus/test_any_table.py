"""Tables that are damaged, or very large."""

import random
import re
import tracemalloc
import warnings

import pytest

from fewsound import FewsoundError
from fewsound.corpus import Table, read_corpus
from fewsound.corpus.sheets import MOST_TABLE_LINES

VALID = [
    "path,label,start,end,low_hz,high_hz,group,split\nnight.wav,owl,0.5,1.25,300,900,a,train\nday/a.wav,fox,1:02,63,,,b,test\n",
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tBegin Path\tFile Offset (s)\tAnnotation\n"
    "1\tWaveform 1\t1\t1\t2\t0\t8000\tC:\\me\\night.wav\t1\towl\n1\tSpectrogram 1\t1\t1\t2\t300\t900\tC:\\me\\night.wav\t1\towl\n"
    "2\tSpectrogram 1\t2\t61\t62\t300\t900\t/me/day/a.wav\t1\tfox\n",
    "1.5\t2.5\towl\n\\\t300\t900\n3\t4\tfox\t0.9\n",
    "Audiofilename,Starttime,Endtime,OWL,FOX\nnight.wav,1,2,POS,NEG\nnight.wav,3,4,UNK,POS\n",
    '"sound.files";"start";"duration";"bottom.freq";"top.freq"\n"1";"night.wav";1,5;0,25;1,9;3,9\n',
    '{"path": "night.wav", "start": 1, "end": 2, "label": "owl"}\n{"path": "day/a.wav", "start": 1, "end": 3, "label": "fox"}\n',
    '# YTID, start, end, labels\nabcdefghijk, 30.000, 40.000, "/m/09x0r,/m/0ytgt"\n',
]
ODD = [
    *"\"',;\t|\n\r\0\\/-.:~{[ ", "", "NA", "1e99", "9" * 400, "a" * 600, "²", "٣", "..", "C:", "//", "~nobody", "\\ud800",
    "\ufeff", "1,234", "-0", "5 kHz", "label", "end", "status", "confidence", "channel", "offset", "(ms)", "POS", "nocall",
]  # fmt: skip


def mutated(text, rng):
    parts = re.split(r'([,;\t\n"])', text)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(parts))
        odd = rng.choice(ODD)
        parts[at : at + 1] = rng.choice([[odd], [odd], [parts[at], odd], [odd, parts[at]], [rng.choice(parts)], [""]])
    data = bytearray("".join(parts).encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
    if rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


@pytest.mark.parametrize("seed", range(len(VALID)))
def test_a_mutated_table_gives_sound_clips_or_a_fewsound_error(put, seed):
    put("night.wav"), put("day/a.wav"), put("day/abcdefghijk.wav")
    table, rng, read = put("night.txt", VALID[seed]), random.Random(seed), 0
    assert read_corpus(table)
    for _ in range(200):
        table.write_bytes(mutated(VALID[seed], rng))
        columns = rng.choice([{}] * 9 + [{rng.choice(["path", "label", "start", "high"]): rng.choice(ODD)}])
        try:
            with warnings.catch_warnings(action="ignore"):
                clips = read_corpus(Table(table, **columns))
        except FewsoundError as error:
            assert "night.txt" in str(error)
            continue
        read += 1
        for clip in clips:
            assert clip.source.is_file() and clip.label.encode()
            assert 0 <= (clip.start or 0) < (clip.end or float("inf"))
            assert clip.band is None or 0 <= clip.band[0] < clip.band[1]
    assert read > 5


def test_rows_are_not_all_in_memory_at_once(put, monkeypatch):
    monkeypatch.setattr("fewsound.corpus.sheets._SAMPLE_ROWS", 100)
    put("a.wav")
    table = put("t.csv", "path,label,note" + ",x" * 40 + f"\na.wav,owl,n{',ab' * 40}" * 3000)
    read_corpus(table)  # so that imports are not counted
    tracemalloc.start()
    clips = read_corpus(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(clips) == 3000 and peak < 5 * table.stat().st_size  # all of its cells would take 20 times


def test_too_much_is_refused_before_it_is_read(put):
    put("a.wav")
    with pytest.raises(FewsoundError, match=r"more examples than a model holds \(2\)"):
        read_corpus(put("t.csv", "path,label\n" + "a.wav,owl\n" * 3 + "missing.wav,owl"), most=2)
    with pytest.raises(FewsoundError, match="over 3,000,000 lines"):
        read_corpus(put("t.csv", "path,label" + "\n" * (MOST_TABLE_LINES + 1)))
    with pytest.raises(FewsoundError, match="line 2: is over 1 MB"):
        read_corpus(put("t.csv", "path,label\n" + "," * (2 << 20)))

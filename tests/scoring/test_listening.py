import io
import json
import sys
from types import SimpleNamespace

import pytest
from finding import blocks_of, laid_out, motor, of, score, sweep

import fewsound
from fewsound import Audio
from fewsound.audio.encode import encode
from fewsound.audio.live import piped
from fewsound.corpus import read_corpus


class Timed:
    """Blocks that know how many seconds of them have been taken."""

    def __init__(self, blocks):
        self.blocks, self.seconds = blocks, 0.0

    def __iter__(self):
        for block in self.blocks:
            self.seconds += block.seconds
            yield block


@pytest.fixture(scope="module")
def evening(night):
    return Audio(fewsound.load_audio(night / "night.wav").samples[: 16_000 * 16])


def test_live_events_are_those_of_detect_within_a_second_of_their_end(birds, night):
    stream, starts = Timed(piped(io.BytesIO(encode(fewsound.load_audio(night / "night.wav", 44_100))))), []
    timed = [(event, stream.seconds - event.end) for event in birds.listen(stream, on_start=starts.append)]
    events, delays = zip(*timed, strict=True)
    assert score(events, of("bird", read_corpus(night))) == 100 and max(delays) < 1
    in_file = birds.detect(night / "night.wav")
    assert [(e.start, e.end) for e in events] == [pytest.approx((e.start, e.end), abs=0.3) for e in in_file]
    assert [event.start for event in starts] == pytest.approx([event.start for event in events], abs=0.5)


def test_a_class_of_slow_sounds_does_not_hold_up_the_others(rng):
    whales = laid_out([("whale", sweep(8, 18, 26, 1000, rng)) for _ in range(3)], 12, 1000, rng)[1]
    audio, marks = laid_out([("call", sweep(0.3, 1000, 3000, 16_000, rng)) for _ in range(6)], 1.5, 16_000, rng)
    stream, model = Timed(blocks_of(audio, 800)), fewsound.enroll([*whales, *marks[:4]])
    events, delays = zip(*((event, stream.seconds - event.end) for event in model.listen(stream)), strict=True)
    assert score(events, marks) == 100 and max(delays) < 1


def test_the_size_of_live_blocks_leaves_no_trace(birds, evening):
    events = list(birds.listen(blocks_of(evening, 331)))
    assert len(events) == 2 and events == list(birds.listen([Audio(evening.samples[:0]), evening]))
    assert list(birds.listen([])) == []


def test_a_long_sound_is_announced_once_while_it_goes_on(rng):
    model = fewsound.enroll({"motor": [Audio(motor(1, rng)) for _ in range(5)]}, "builtin")
    audio, (mark,) = laid_out([("motor", motor(9, rng))], 2, 16_000, rng)
    stream, delays = Timed(blocks_of(audio, 1600)), []
    events = list(model.listen(stream, on_start=lambda event: delays.append(stream.seconds - mark.start)))
    assert score(events, [mark]) == 100 and len(delays) == 1 and 0 < delays[0] < 2


@pytest.mark.parametrize("format", ["jsonl", "csv", "table", "audacity"])
def test_starts_are_printed_before_their_events(birds, evening, format, cli, tmp_path, monkeypatch):
    birds.save(tmp_path / "m.fewsound")
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(encode(Audio(evening.samples[:80_000])))))
    status, out, _ = cli("listen", tmp_path / "m.fewsound", "-", "--starts", "--format", format)
    has_no_end = {
        "jsonl": lambda line: json.loads(line)["end"] is None,
        "csv": lambda line: line.split(",")[2] == "",
        "table": lambda line: line.split()[1] == "…",
        "audacity": lambda line: line.split()[0] == line.split()[1],
    }[format]
    assert status == 0 and [has_no_end(line) for line in out.splitlines() if "bird" in line] == [True, False]

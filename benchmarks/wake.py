"""A wake phrase from five takes, sought among its own first halves, other phrases and read speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scenes import HOP, sounding_part
from templates import Template

import fewsound
from fewsound import Audio, load_audio
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.encode import encode
from fewsound.common.arrays import Floats
from fewsound.corpus import Clip, read_corpus

PHRASES = ("computer", "smart_mirror", "snowboy")
SHOT, TAKES, HALVES, OTHER_PHRASES = 5, 40, 15, 20
LEVEL, HISS, FADE = 0.05, 5e-4, 2 * HOP
HEADINGS = ("recall", "half phrases that fire", "false alarms an hour")


@dataclass(frozen=True)
class Stream:
    """Part n lies from `edges[n]` to `edges[n + 1]` seconds, and is a `take`, a `half` or an `other` utterance."""

    path: Path
    parts: np.ndarray
    edges: Floats
    spare_takes: Sequence[Path]

    def figures(self, spans: Floats) -> tuple[float, float, float]:
        """Under `HEADINGS`."""
        fired, is_other = np.histogram(spans.mean(axis=1), self.edges)[0], self.parts == "other"
        recall, halves = (100 * np.mean(fired[self.parts == part] > 0) for part in ("take", "half"))
        return recall, halves, 3600 * fired[is_other].sum() / np.diff(self.edges)[is_other].sum()


def utterance(path: Path) -> Floats:
    samples = sounding_part(load_audio(path).samples, margin=5)
    return samples * (LEVEL / samples.std())


def first_half(samples: Floats) -> Floats:
    count = len(samples) // 2
    return samples[:count] * np.minimum(1, np.arange(count, 0, -1) / FADE)


def write_in_hiss(path: Path, samples: Floats) -> None:
    path.write_bytes(encode(Audio((samples + np.random.default_rng(0).normal(0, HISS, len(samples))).clip(-1, 1))))


def write_stream(path: Path, corpora: Path, phrase: str, minutes: float) -> Stream:
    rng, clips = np.random.default_rng(0), read_corpus(corpora / "wake-phrases")
    takes = rng.permutation([clip.source for clip in clips if clip.label == phrase])
    others = rng.permutation([clip.source for clip in clips if clip.label != phrase])
    parts = [("take", utterance(take)) for take in takes[:TAKES]]
    parts += [("half", first_half(utterance(take))) for take in takes[TAKES : TAKES + HALVES]]
    parts += [("other", utterance(other)) for other in others[:OTHER_PHRASES]]
    speech = [clip.source for clip in read_corpus(corpora / "librispeech-speakers") if clip.split == "test"]
    for source in rng.permutation(speech):
        if sum(len(samples) / SAMPLE_RATE + 1 for _, samples in parts) >= 60 * minutes:
            break
        parts.append(("other", utterance(source)))
    names, sounds = zip(*(parts[row] for row in rng.permutation(len(parts))), strict=True)
    padded = [np.pad(samples * 2 ** rng.uniform(-1, 1), SAMPLE_RATE // 2) for samples in sounds]
    write_in_hiss(path, np.concatenate(padded))
    edges = np.cumsum([0, *map(len, padded)]) / SAMPLE_RATE
    return Stream(path, np.array(names), edges, list(takes[TAKES + HALVES :]))


def draws_of(stream: Stream, count: int) -> list[Sequence[Path]]:
    return [stream.spare_takes[SHOT * draw :][:SHOT] for draw in range(count)]


def product_figures(stream: Stream, takes: Sequence[Path], encoder: str) -> tuple[float, float, float]:
    events = fewsound.enroll({"phrase": takes}, encoder).detect(stream.path)
    return stream.figures(np.reshape([(event.start, event.end) for event in events], (-1, 2)))


def template_figures(stream: Stream, takes: Sequence[Path]) -> tuple[float, float, float]:
    """At the lowest threshold that gives no false alarm, which is chosen on the answers."""
    examples = []
    for take in takes:
        samples, path = utterance(take), stream.path.with_stem(f"{stream.path.stem}-{take.stem}")
        write_in_hiss(path, np.pad(samples, 2 * SAMPLE_RATE))
        examples.append(Clip(path, "phrase", 2, 2 + len(samples) / SAMPLE_RATE))
    spans, scores = Template(examples).peaks(stream.path)
    is_false = stream.parts[np.searchsorted(stream.edges, spans.mean(axis=1)) - 1] == "other"
    return stream.figures(spans[scores > scores[is_false].max(initial=0)])

"""Sounds at every scale, recordings made of them, and the score of what is found there."""

import numpy as np

from fewsound import Audio
from fewsound.corpus import Clip
from fewsound.evaluation.matching import count


def of(label, items):
    return [item for item in items if item.label == label]


def counts(events, truth):
    spans = [np.array([(item.start, item.end) for item in part]).reshape(-1, 2) for part in (events, truth)]
    return count(*spans, np.zeros((0, 2)))


def score(events, truth):
    """The F-measure, which false alarms lower as misses do."""
    return counts(events, truth).figures()["f_measure"]


def blocks_of(audio, size):
    return (Audio(audio.samples[at : at + size], audio.sample_rate) for at in range(0, len(audio.samples), size))


def sweep(seconds, from_hz, to_hz, rate, rng):
    """A call, a little different each time."""
    length = round(seconds * rate * rng.uniform(0.93, 1.07))
    hz = np.geomspace(from_hz, to_hz, length) * rng.uniform(0.98, 1.02)
    return rng.uniform(0.15, 0.3) * np.sin(2 * np.pi * hz.cumsum() / rate) * np.hanning(length) ** 0.3


def laid_out(calls, gap, rate, rng):
    """A recording of (label, samples) about `gap` seconds apart over faint hiss, and a mark for each."""
    parts, spans, position = [], [], 0
    for label, samples in calls:
        parts += [np.zeros(round(gap * rate * rng.uniform(1, 1.5))), samples]
        position += len(parts[-2]) + len(samples)
        spans.append((label, (position - len(samples)) / rate, position / rate))
    mixed = np.concatenate([*parts, np.zeros(round(gap * rate))])
    audio = Audio(mixed + rng.normal(0, 0.002, len(mixed)), rate)
    return audio, [Clip(audio, *span) for span in spans]


def motor(seconds, rng, whine=0.0):
    """A steady machine. A worn bearing whines."""
    time, hz = np.arange(round(seconds * 16_000)) / 16_000, 147 * rng.uniform(0.995, 1.005)
    hum = sum(np.sin(2 * np.pi * hz * number * time + rng.uniform(0, 6)) / number for number in (1, 2, 3, 5, 8, 13))
    air = np.convolve(rng.normal(0, 0.1, len(time)), np.hanning(7), "same")
    return 0.08 * (hum + air + whine * (np.sin(2 * np.pi * 3100 * time) + np.sin(2 * np.pi * 4650 * time)))

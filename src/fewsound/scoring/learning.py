"""A class's examples, with the audio around them, to its `ClassModel`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.audio.samples import join
from fewsound.audio.sound import FRAME_RATE, Sound, front_end
from fewsound.common.arrays import Floats, unit
from fewsound.common.errors import FewsoundError
from fewsound.encoders import Encoder
from fewsound.scoring import segments
from fewsound.scoring.class_model import ClassModel, Discriminant
from fewsound.scoring.extent import Extent, measure_extent
from fewsound.scoring.matching import correlations
from fewsound.scoring.scale import Mark, Scale, Tuning, tuning_of
from fewsound.scoring.scene import Scene
from fewsound.scoring.segments import Pattern, Scan, Segments, flank_for, floor_window_for, levels_of, stride_for
from fewsound.scoring.views import SLICES, Views, change_of, describe_spans, focus, mel_power


@dataclass(frozen=True)
class LearningSettings:
    """Seconds are as heard."""

    most_examples: int = 10  # more add little to a mean, and each slows every search
    seconds_around: float = 12.0
    longest_seconds: float = 60.0
    steady_change: float = 2.5  # dB between its thirds, under which a sound could go on for ever
    no_prominence: float = 2.8  # dB over the floor, which a steady noise itself reaches
    plain_prominence: float = 9.0  # dB over the floor, from which a sound's own change shows
    template_depth: float = 30.0  # dB; a faint event shows no more than this of a loud example
    lone_match: float = 0.65  # what a new event is taken to score against the only example
    usual_spread: float = 0.15  # of the scores, weighed as two examples
    most_backgrounds: int = 80
    ridge: float = 0.02  # on the other sounds' covariance
    background_prior: int = 10  # segments; with fewer, little of their mean is taken away


SETTINGS = LearningSettings()


@dataclass(frozen=True)
class _Take:
    """An example is from `start` to `end` in its scene, which begins at `offset` frames in its recording."""

    mark: Mark
    scene: Scene
    offset: float
    start: int
    end: int

    def ratios(self, length: int) -> Floats:
        return self.scene.ratios(floor_window_for(length), stride_for(length))

    def steps(self, length: int) -> slice:
        return slice(self.start // stride_for(length), -(-self.end // stride_for(length)))


def learn_class(marks: Sequence[Mark], encoder: Encoder, slowdown: float | None = None) -> ClassModel:
    """Voices and words are heard as they are, unless a `slowdown` is given."""
    is_speech = encoder.kind in ("voices", "words")
    extent = Extent(slowdown or 1, None, False) if is_speech else measure_extent(marks, encoder.sample_rate, slowdown)
    slowdown, band = extent.slowdown, extent.band if extent.is_sure else None
    tuning = tuning_of(slowdown, band, encoder.sample_rate)
    chosen = marks[:: -(-len(marks) // SETTINGS.most_examples)]
    takes = [take for mark in chosen if (take := _take(mark, tuning, encoder.sample_rate))]
    if not takes:
        raise FewsoundError(f"{marks[0].source}: its sample rate is too low for the band that is marked")
    examples = [describe_spans(take.scene.sound, [(take.start, take.end)], encoder, tuning.band) for take in takes]
    views = Views(np.concatenate([example.rows for example in examples]), encoder.dimensions)
    pattern = _pattern(takes, encoder, _mel_bands(extent, encoder.sample_rate))
    matches = _left_out_matches(takes, pattern, encoder)
    pattern = replace(pattern, match=float(np.median(matches)))
    background, background_matches = _background(takes, marks, pattern, encoder, tuning)
    # What scores like the examples is an event that was left unmarked.
    is_alike = (background_matches > 0.8 * pattern.match) | pattern.is_steady
    by_vector = _discriminant(views.direction, background.direction[~is_alike])
    is_event = is_alike & (by_vector(background.direction) > 0.7)
    background, background_matches = background[~is_event], background_matches[~is_event]
    frames = FRAME_RATE * slowdown
    return ClassModel(
        Scale(slowdown, band, (pattern.shortest / frames, pattern.length / frames, pattern.longest / frames)),
        pattern,
        by_vector=_discriminant(views.direction, background.direction),
        by_outline=_discriminant(views.outline, background.outline),
        by_order=_discriminant(views.order, background.order),
        slices=_slices(views),
        match_spread=_spread(matches - pattern.match, SETTINGS.usual_spread * pattern.match),
        hardest_match=_hardest(background_matches),
        backgrounds=len(background),
        spacing=_spacing(marks, pattern.length / frames),
    )


def _take(mark: Mark, tuning: Tuning, sample_rate: int) -> _Take | None:
    slowdown, frames = tuning.slowdown, FRAME_RATE * tuning.slowdown
    audio, start, end = mark.excerpt(SETTINGS.seconds_around / slowdown, SETTINGS.longest_seconds / slowdown)
    if not (heard := list(tuning.heard([audio], sample_rate))):
        return None
    sound = Sound.of(join(heard).samples, sample_rate)
    power = mel_power(sound)
    first = min(round(start * frames), len(power) - 1)
    last = min(max(round(end * frames), first + 1), len(power))
    if mark.end is None:
        first, last = focus(mel_power(sound.within(tuning.band)))
    floor = None
    if last - first > 0.6 * len(power):
        # With no quiet around it, a held note shows only against the bands beside it.
        floor = np.quantile(power, 0.15, axis=0).astype(np.float32)
        floor = np.minimum(floor, np.median(sliding_window_view(np.pad(floor, 10, mode="reflect"), 21), axis=1))
    return _Take(mark, Scene(sound, power, floor=floor), ((mark.start or 0) - start) * frames, first, last)


def _pattern(takes: Sequence[_Take], encoder: Encoder, bands: slice) -> Pattern:
    lengths = [take.end - take.start for take in takes]
    shortest, length, longest = np.quantile(lengths, [0.1, 0.5, 0.9]).round().astype(int).tolist()
    stride = stride_for(length)
    saliences = [segments.salience_of(take.ratios(length)[take.steps(length), bands]) for take in takes]
    louds = [np.flatnonzero(salience >= max(salience.max() / 3, salience.max() - 22)) for salience in saliences]
    leads = [loud[0] for loud in louds]
    tails = [len(salience) - 1 - loud[-1] for salience, loud in zip(saliences, louds, strict=True)]
    pause = 1.3 * stride * np.median([np.diff(loud).max(initial=1) - 1 for loud in louds]) + length / 12
    changes = [change_of(take.scene.power[take.start : take.end, bands]) for take in takes]
    prominence = float(np.median([20 * np.log10(np.mean(10 ** (salience / 20))) for salience in saliences]))
    # A faint call seems steady when its background does, but marks that show nothing at all are of that background.
    is_faint = SETTINGS.no_prominence < prominence < SETTINGS.plain_prominence
    is_plain = not is_faint or all(take.scene.floor is not None for take in takes)
    is_steady = (
        is_plain and length >= segments.SETTINGS.shortest_lasting and np.median(changes) < SETTINGS.steady_change
    )
    frames = [_frames(take, encoder) for take in takes] if encoder.kind == "words" and encoder.frame_dimensions else []
    return Pattern(
        shortest,
        length,
        longest,
        lead=round(np.median(leads)) * stride,
        tail=round(np.median(tails)) * stride,
        pause=2 ** round(np.log2(max(pause, 1))),  # so that classes propose the same runs, and share their work
        low_band=bands.start,
        high_band=bands.stop,
        prominence=prominence,
        is_steady=encoder.kind == "voices" or (bool(is_steady) and not frames),
        is_marked=all(take.mark.end is not None for take in takes),
        match=SETTINGS.lone_match,
        templates=_templates(takes, length, bands),
        frames=np.concatenate(frames) if frames else np.zeros((0, 0), np.float32),
        frame_counts=np.array([len(part) for part in frames], int),
    )


def _frames(take: _Take, encoder: Encoder) -> Floats:
    start, end = focus(take.scene.power[take.start : take.end])
    return take.scene.frames(encoder, take.start + start, take.start + end)


def _mel_bands(extent: Extent, sample_rate: int) -> slice:
    filters = front_end(sample_rate).filters
    if extent.band is None:
        return slice(0, filters.shape[1])
    centres = filters.argmax(axis=0) * sample_rate / 2 / (len(filters) - 1) * extent.slowdown
    low, high = np.searchsorted(centres, extent.band).tolist()
    return slice(max(0, low - 2), min(high + 2, len(centres)))


def _normalised(levels: Floats) -> Floats:
    levels = np.maximum(levels, levels.max() - SETTINGS.template_depth)
    return unit((levels - levels.mean()).ravel()).reshape(levels.shape)


def _templates(takes: Sequence[_Take], length: int, bands: slice) -> Floats:
    """Cut around each example's middle, then moved to where it best fits the others, since marks are loose."""
    stride = stride_for(length)
    steps = max(1, round(length / stride)) + 2 * flank_for(length)
    slack = max(1, steps // 4)
    surroundings = []
    for take in takes:
        levels = np.pad(levels_of(take.ratios(length)[:, bands]), ((steps + slack,) * 2, (0, 0)))
        first = round(((take.start + take.end) / stride - steps) / 2) + steps
        surroundings.append(levels[first : first + steps + 2 * slack])
    shifts = np.full(len(takes), slack)

    def cuts() -> Floats:
        return np.stack([_normalised(part[shift:][:steps]) for part, shift in zip(surroundings, shifts, strict=True)])

    for number in 2 * list(range(len(takes) if len(takes) > 1 else 0)):
        others = np.delete(cuts(), number, axis=0).mean(axis=0, keepdims=True)
        shifts[number] = correlations(surroundings[number], others)[0].argmax()
    shifts = (shifts - round(np.median(shifts)) + slack).clip(0, 2 * slack)
    return cuts()


def _left_out_matches(takes: Sequence[_Take], pattern: Pattern, encoder: Encoder) -> Floats:
    matches = []
    for number, take in enumerate(takes):
        others = pattern if len(takes) == 1 else _without(pattern, number)
        scan = Scan(take.scene, others, encoder, take.start, take.end)
        matches.append(scan.matches_at(Segments.whole([take.start], [take.end]))[0][0])
    return np.array(matches) * (SETTINGS.lone_match if len(takes) == 1 else 1)


def _without(pattern: Pattern, example: int) -> Pattern:
    kept = np.arange(len(pattern.frame_counts)) != example
    return replace(
        pattern,
        templates=np.delete(pattern.templates, example, axis=0),
        frames=pattern.frames[kept.repeat(pattern.frame_counts)],
        frame_counts=pattern.frame_counts[kept],
    )


def _background(
    takes: Sequence[_Take], marks: Sequence[Mark], pattern: Pattern, encoder: Encoder, tuning: Tuning
) -> tuple[Views, Floats]:
    """The segments around the examples that match best, and a few others; with their matches.

    Only up to a recording's last mark, since what follows is where people stopped marking.
    """
    rows, matches, taken = [], [], {mark.source: list[Floats]() for mark in marks}
    quota, frames = -(-SETTINGS.most_backgrounds // len(takes)), FRAME_RATE * tuning.slowdown
    for take in takes:
        marked, until = np.array([[take.start, take.end]], float), len(take.scene)
        if take.mark.end is not None:
            spans = [(mark.start or 0, mark.end) for mark in marks if mark.source == take.mark.source and mark.end]
            marked = np.array(spans) * frames - take.offset
            until = min(until, round(marked.max()))
        if until - (take.end - take.start) < pattern.length:
            continue
        scan = Scan(take.scene, pattern, encoder)
        starts = np.arange(0, until - pattern.length + 1, max(1, pattern.length // 2))
        starts = starts[:: 1 + len(starts) // (2 * quota)]
        proposed = scan.segments() if take.mark.end is not None else Segments.whole([], [])
        ends, starts = np.r_[starts + pattern.length, proposed.ends], np.r_[starts, proposed.starts]
        found = scan.matches_at(Segments.whole(starts, ends))[0]
        # The best matches and the loudest, in turn, after a few from anywhere.
        rankings = np.argsort([-found, -scan.prominences(starts, ends)], axis=1, kind="stable").T.ravel()
        order = np.r_[np.linspace(0, len(starts) - len(proposed) - 1, 3).astype(int), rankings]
        chosen: list[int] = []
        for row in order[ends[order] <= until].tolist():
            span, seen = np.array([starts[row], ends[row]]), taken[take.mark.source]
            is_new = not _overlaps(span + take.offset, np.reshape(seen, (-1, 2)), 0.7)
            if is_new and not _overlaps(span, marked, 0.15):
                chosen.append(row)
                seen.append(span + take.offset)
                if len(chosen) == quota:
                    break
        views = describe_spans(take.scene.sound, np.column_stack([starts, ends])[chosen].tolist(), encoder, tuning.band)
        rows.append(views.rows[views.sounding])
        matches.append(found[chosen][views.sounding])
    none = describe_spans(takes[0].scene.sound, [], encoder, None).rows
    return Views(np.concatenate([none, *rows]), encoder.dimensions), np.concatenate([np.zeros(0), *matches])


def _overlaps(span: Floats, others: Floats, share: float) -> bool:
    shared = np.minimum(span[1], others[:, 1]) - np.maximum(span[0], others[:, 0])
    return bool((shared > share * np.minimum(span[1] - span[0], others[:, 1] - others[:, 0])).any())


def _discriminant(examples: Floats, others: Floats) -> Discriminant:
    """The examples' mean, with the directions in which other sounds vary shrunk."""
    count = np.float32(len(others) + SETTINGS.background_prior)
    centre = others.sum(axis=0) / count
    deviations, centred = (others - centre) / np.sqrt(count), examples - centre
    ridge = deviations @ deviations.T + SETTINGS.ridge * np.eye(len(others), dtype=np.float32)
    whitened = centred - np.linalg.solve(ridge, deviations @ centred.T).T @ deviations
    direction = whitened.mean(axis=0)
    if len(examples) == 1:
        left_out = SETTINGS.lone_match * centred @ direction
    else:
        left_out = np.vecdot(whitened.sum(axis=0) - whitened, centred) / (len(examples) - 1)
    # Examples that share nothing would otherwise blow the scale up.
    typical = max(float(left_out.mean()), 0.3 * float(centred.mean(axis=0) @ direction), 1e-6)
    direction, offset = direction / np.float32(typical), float(centre @ direction) / typical
    spread = _spread(left_out / typical - 1, SETTINGS.usual_spread)
    return Discriminant(direction, offset, spread, _hardest(others @ direction - offset))


def _slices(views: Views) -> Floats:
    slices = unit(views.order.reshape(len(views), SLICES, -1))
    mean, count = slices.mean(axis=0), len(views)
    left_out = (np.vecdot(mean, mean) * count - 1) / (count - 1) if count > 1 else np.full(SLICES, SETTINGS.lone_match)
    return (mean / np.maximum(left_out, 0.2)[:, None]).astype(np.float32)


def _spread(deviations: Floats, usual: float) -> float:
    return float(np.sqrt((np.square(deviations).sum() + 2 * usual**2) / (len(deviations) + 1)))


def _hardest(scores: Floats) -> float:
    return float(np.sort(np.r_[0, 0, 0, scores])[-3:].mean())


def _spacing(marks: Sequence[Mark], seconds: float) -> float:
    starts = sorted((mark.source, mark.start or 0) for mark in marks if mark.end is not None)
    gaps = [later - earlier for (one, earlier), (other, later) in pairwise(starts) if one == other]
    return float(np.log(np.clip(np.mean(gaps) / seconds, 1.1, 200))) if gaps else 0.0

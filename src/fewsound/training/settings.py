"""Everything that decides what a training run gives."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from fewsound.common.errors import FewsoundError, check_choice, check_count, check_segment

METHODS = ("etm", "triplet", "prototypical", "matching", "relation", "gnn")
NETWORKS = ("conv-attention", "vggish", "soundnet", "builtin", "adapter", "none")
SEGMENT_SECONDS = {"conv-attention": 3.0, "vggish": 1.0, "soundnet": 5.0, "builtin": 2.0}
_SHORTEST_SEGMENT = {"conv-attention": 0.12, "vggish": 0.975, "soundnet": 0.1, "builtin": 0.1}
_RANGES = {
    "episodes": (0, 10_000_000),
    "way": (2, 1000),
    "shot": (1, 1000),
    "queries": (1, 1000),
    "batch": (1, 1000),
    "positives": (1, 1000),
    "negatives": (1, 10_000),
    "halve_every": (1, 10**9),
    "validate_every": (1, 10**9),
    "unlabeled_per_class": (1, 5),
    "warmup": (0, 10**9),
    "augment": (0, 50),
    "folds": (1, 20),
    "seed": (0, 2**32),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """
    Attributes:
        method: `etm`, `prototypical`, `matching`, `relation`, `triplet` (all triplets) or `gnn`.
        network: `conv-attention`, `vggish`, `soundnet`, `adapter`, or `builtin` to fine-tune that. By default
            `adapter` if an encoder is given, none for `gnn`, and otherwise `conv-attention`.
        encoder: The frozen encoder under an adapter or a graph head; by default the default one.
        kind: That encoder's kind; by default it is decided from the training classes. For `--network builtin`,
            the branch to tune: `sounds` (the default) or `words`.
        width: Scales the layers of `vggish` or `conv-attention`. For `vggish` on a CPU, try 0.125.
        weights: Start from this file of torchvggish or SoundNet weights. With `--episodes 0`, use it as it is.
        segment: Cut clips into segments of this many seconds; by default 3 for `conv-attention`, 1 for
            `vggish`, 2 for `builtin` and 5 for `soundnet`.
        channel: Use one channel, counting from 1, in place of the mix of all.
        episodes: Training steps; by default 10,000, or 6,000 for `gnn` and 600 for an adapter or `builtin`.
        way: Classes in an episode; by default 5.
        shot: Supports of each class; by default the paper's number, or what the smallest class allows.
        queries: Queries of each class, likewise.
        ignore_groups: Let one group give both supports and queries, as the triplet paper does.
        learning_rate: Adam's rate at the start; by default 0.001, or 0.0001 for `builtin`.
        halve_every: Halve that rate after every so many episodes; by default 1,000, or 10,000 for `gnn`.
        validate_every: Validate, and save a point to resume from, after every so many episodes.
        augment: Add this many copies of each training clip, through random rooms, microphones and noise.
        speeds: Add the training classes played at these speeds, such as 0.9 and 1.1, as new classes.
        margin: The triplet margin.
        positives: How many of a query's farthest positives are averaged, and how many supports vote.
        negatives: How many of its nearest negatives are averaged.
        normalize: Scale vectors to length 1 for the triplet losses.
        labeled_fraction: Hide the labels of all but this share of each training class.
        unlabeled: A folder of unlabelled audio to learn from.
        semi: How unlabelled clips join an episode: `unlabeled` (from the whole pool; the default where
            there is one), `weak` (from the episode's classes) or `off`.
        unlabeled_per_class: Unlabelled clips in an episode, for each of its classes: 1 to 5.
        warmup: Supervised episodes before unlabelled clips join.
        attention: For `gnn`: `none`, `global` or `intra-class`.
        form: For `gnn`: `relative`, which sees only similarities, or `paper`, which sees the vectors.
        batch: For `gnn`: graphs in a step; by default 10.
        mislabeled: For `gnn`: the largest share of a training graph's supports given a wrong label; by
            default 0.3, or 0 in the `paper` form.
        folds: Train this many times, each holding out another part of the classes, and keep the best.
        precision: `float32`, `bfloat16`, or `auto`: bfloat16 where the processor has instructions for it.
        seed: The same seed gives the same run.
    """

    method: str = "etm"
    network: str | None = None
    encoder: str | None = None
    kind: str | None = None
    width: float = 1.0
    weights: str | None = None
    segment: float | None = None
    channel: int | None = None
    episodes: int | None = None
    way: int | None = None
    shot: int | None = None
    queries: int | None = None
    ignore_groups: bool = False
    learning_rate: float | None = None
    halve_every: int | None = None
    validate_every: int | None = None
    augment: int = 0
    speeds: tuple[float, ...] = ()
    margin: float = 0.3
    positives: int = 3
    negatives: int = 5
    normalize: bool = True
    labeled_fraction: float = 1.0
    unlabeled: str | None = None
    semi: str | None = None
    unlabeled_per_class: int = 5
    warmup: int = 50
    attention: str = "global"
    form: str = "relative"
    batch: int | None = None
    mislabeled: float | None = None
    folds: int = 1
    precision: str = "auto"
    seed: int = 0

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        for name in given:
            check_choice("training setting", name, [field.name for field in fields(cls)])
        paths = {name: str(given[name]) for name in ("encoder", "weights", "unlabeled") if given.get(name)}
        given.update(paths, speeds=tuple(given.get("speeds", ())))
        return cls(**given)

    @property
    def frozen(self) -> bool:
        """Whether training works on a frozen encoder's vectors, and not on audio."""
        return self.network in ("adapter", "none")

    def completed(self) -> "Settings":
        """Checked, with every default filled in that does not depend on the corpus."""
        graph = self.method == "gnn"
        network = self.network or ("none" if graph else "adapter" if self.encoder else "conv-attention")
        brief = network in ("adapter", "builtin")
        has_pool = self.unlabeled is not None or self.labeled_fraction < 1
        defaults: dict[str, Any] = {
            "network": network,
            "segment": SEGMENT_SECONDS.get(network),
            "episodes": 6000 if graph else 600 if brief else 10_000,
            "learning_rate": 1e-4 if network == "builtin" else 1e-3,
            "kind": "sounds" if network == "builtin" else None,
            "halve_every": 10_000 if graph else 1000,
            "validate_every": 25 if brief else 100,
            "semi": "unlabeled" if has_pool and not graph else "off",
            "batch": 10 if graph else 1,
            "mislabeled": 0.3 if graph and self.form == "relative" else 0.0,
        }
        settings = replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
        settings._check_values()
        settings._check_combination(has_pool)
        return settings

    def _check_values(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("network", self.network, NETWORKS)
        check_choice("semi", self.semi, ("unlabeled", "weak", "off"))
        check_choice("attention", self.attention, ("none", "global", "intra-class"))
        check_choice("form", self.form, ("relative", "paper"))
        check_choice("precision", self.precision, ("auto", "float32", "bfloat16"))
        check_segment(self.segment)
        for name, (lowest, highest) in _RANGES.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), lowest, highest)
        for name, value, above, most in [
            ("width", self.width, 0, 4),
            ("learning_rate", self.learning_rate or 0, 0, math.inf),
            ("labeled_fraction", self.labeled_fraction, 0, 1),
            *(("speeds", speed, 0.25, 4) for speed in self.speeds),
        ]:
            if not above < value <= most:
                raise FewsoundError(f"{name} must be above {above} and at most {most}, not {value}")
        if not (0 <= self.margin < math.inf and 0 <= (self.mislabeled or 0) <= 0.5):
            raise FewsoundError("margin must be 0 or more, and mislabeled from 0 to 0.5")

    def _check_combination(self, has_pool: bool) -> None:
        graph, shortest = self.method == "gnn", _SHORTEST_SEGMENT.get(self.network or "", 0)
        for wrong, message in [
            (self.encoder and not self.frozen, f"{self.network} learns from audio, so it takes no --encoder"),
            (
                self.weights and self.network not in ("vggish", "soundnet"),
                "--weights needs --network vggish or soundnet",
            ),
            (
                self.network == "builtin" and self.kind not in ("sounds", "words"),
                "builtin has a network for --kind sounds and for --kind words; for voices, train an adapter",
            ),
            (self.network == "none" and self.method not in ("gnn", "relation"), f"{self.method} needs a --network"),
            ((self.segment or math.inf) < shortest, f"{self.network} needs a --segment of at least {shortest} s"),
            (not self.frozen and (self.segment or 0) > 30, f"{self.network} takes a --segment of at most 30 s"),
            (self.semi != "off" and not has_pool, "--semi needs --unlabeled or --labeled-fraction"),
            (graph and (self.semi != "off" or self.unlabeled), "gnn does not train on unlabelled audio"),
            (graph and self.way not in (None, 5), "gnn trains on 5 classes at a time, and then serves any number"),
            (not graph and (self.batch != 1 or self.mislabeled), "--batch and --mislabeled are for --method gnn"),
            (1 in self.speeds, "a speed of 1 would copy each class under a new name"),
        ]:
            if wrong:
                raise FewsoundError(message)

"""What was wrong with audio that could still be read."""

from dataclasses import dataclass

from fewsound.common.errors import warn


@dataclass
class Damage:
    cut_short: bool = False
    bad_packets: int = 0
    invalid_samples: int = 0

    def report(self, name: str, seconds: float) -> None:
        if self.cut_short:
            warn(f"{name}: the file is cut short; using the {seconds:.2f} s that can be read")
        elif self.bad_packets:
            warn(f"{name}: skipped {self.bad_packets} damaged part(s); using the other {seconds:.2f} s")
        if self.invalid_samples:
            warn(f"{name}: {self.invalid_samples} samples are not finite or far out of range; read as silence")

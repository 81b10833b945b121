"""What was wrong with audio that could still be read."""

from dataclasses import dataclass

from fewsound.common.errors import warn


@dataclass
class Damage:
    cut_short: bool = False
    bad_packets: int = 0
    lost_seconds: float = 0.0
    times_lost: bool = False
    invalid_samples: int = 0
    unread_bytes: int = 0

    def report(self, name: str, seconds: float) -> None:
        if self.cut_short:
            warn(f"{name}: the file is cut short; using the {seconds:.2f} s that can be read")
        if self.times_lost:
            warn(f"{name}: its timestamps jump further than it could last; later times count only the sound")
        elif self.lost_seconds:
            warn(f"{name}: about {self.lost_seconds:.2f} s are damaged or missing; read as silence")
        elif self.bad_packets and not self.cut_short:
            warn(f"{name}: skipped {self.bad_packets} damaged part(s); using the other {seconds:.2f} s")
        if self.unread_bytes:
            warn(f"{name}: {self.unread_bytes:,} bytes follow the {seconds:.2f} s that its header gives; left out")
        if self.invalid_samples:
            warn(f"{name}: {self.invalid_samples} samples are not finite or far out of range; read as silence")

"""What a model's metadata, or a JSON file of its name, says about it."""

import json
from dataclasses import dataclass
from typing import Any

from fewsound.audio.samples import check_sample_rate
from fewsound.common.errors import FewsoundError
from fewsound.encoders.published.network import NetworkFile

_YAMNET_LOG_OFFSET = 0.001


@dataclass(frozen=True)
class Settings:
    sample_rate: int | None
    output: str | None
    log_offset: float

    @classmethod
    def of(cls, network: NetworkFile) -> "Settings":
        sidecar = network.path.with_suffix(".json")
        given: dict[str, Any] = dict(network.metadata)
        try:
            given |= json.loads(sidecar.read_bytes()) if sidecar.exists() else {}
            rate = int(float(given["sample_rate"])) if "sample_rate" in given else None
            log_offset = float(given.get("log_offset", _YAMNET_LOG_OFFSET))
        except (OSError, ValueError, TypeError, OverflowError) as error:
            source = sidecar.name if sidecar.exists() else "its metadata"
            raise FewsoundError(f'{source} must hold settings such as {{"sample_rate": 16000}} ({error})') from error
        if rate is not None:
            check_sample_rate(rate)
        return cls(rate, str(given["output"]) if given.get("output") else None, log_offset)

"""Few-shot audio classification: label recordings from a few examples of each sound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewsound.audio import Audio as Audio
    from fewsound.audio import load_audio as load_audio
    from fewsound.common.errors import FewsoundError as FewsoundError
    from fewsound.common.errors import FewsoundWarning as FewsoundWarning
    from fewsound.common.progress import show_progress as show_progress
    from fewsound.common.runtime import use_device as use_device
    from fewsound.corpus import Table as Table
    from fewsound.encoders import embed as embed
    from fewsound.encoders import load_encoder as load_encoder
    from fewsound.evaluation import evaluate as evaluate
    from fewsound.evaluation.comparing import compare as compare
    from fewsound.indexing import Index as Index
    from fewsound.model import Event as Event
    from fewsound.model import Model as Model
    from fewsound.model import Prediction as Prediction
    from fewsound.model import enroll as enroll
    from fewsound.model import info as info
    from fewsound.model import load as load
    from fewsound.survey import index as index
    from fewsound.survey import presence as presence
    from fewsound.survey import search as search
    from fewsound.training.api import train as train
    from fewsound.training.reproducing import reproduce as reproduce

__version__ = "0.1.0"

# Names load on first use, so that `fewsound --help` does not wait for NumPy.
_HOMES = {
    "Audio": "audio",
    "Event": "model",
    "FewsoundError": "common.errors",
    "FewsoundWarning": "common.errors",
    "Index": "indexing",
    "Model": "model",
    "Prediction": "model",
    "Table": "corpus",
    "compare": "evaluation.comparing",
    "embed": "encoders",
    "enroll": "model",
    "evaluate": "evaluation",
    "index": "survey",
    "info": "model",
    "load": "model",
    "load_audio": "audio",
    "load_encoder": "encoders",
    "presence": "survey",
    "reproduce": "training.reproducing",
    "search": "survey",
    "show_progress": "common.progress",
    "train": "training.api",
    "use_device": "common.runtime",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewsound' has no attribute {name!r}")
    return getattr(import_module(f"fewsound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

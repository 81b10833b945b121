"""Whisper's weights, downloaded once."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.progress import progress_is_shown

REVISIONS = {
    "whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}


def whisper_weights(name: str) -> Callable[[str], Floats]:
    """A reader of the encoder's tensors by name."""
    from safetensors import SafetensorError, safe_open

    path = _download(name)
    try:
        tensors = safe_open(path, "np")
    except (SafetensorError, OSError) as error:
        raise FewsoundError(f"{path}: the {name} weights are damaged; delete the file to fetch it again") from error
    return lambda key: tensors.get_tensor(f"model.encoder.{key}").astype(np.float32)


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import disable_progress_bars, logging  # type: ignore[attr-defined]

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with nullcontext() if progress_is_shown() else disable_progress_bars():
            # The weights are public, so the user's token has no reason to travel.
            return hf_hub_download(f"openai/{name}", "model.safetensors", revision=REVISIONS[name], token=False)
    except Exception as error:  # the hub raises its own errors, the system's and its HTTP client's
        raise FewsoundError(
            f"the {name} weights are not on this computer and could not be downloaded from huggingface.co "
            f"({str(error).splitlines()[0][:120] if str(error) else type(error).__name__}). "
            'Connect once, or use --encoder builtin (in Python, encoder="builtin"), which needs no download'
        ) from error
    finally:
        logging.set_verbosity(verbosity)

"""Whisper's weights, downloaded once."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.progress import note, progress_is_shown

REVISIONS = {
    "whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
_FILE = "model.safetensors"
_PATIENCE_SECONDS = 10


def whisper_weights(name: str) -> Callable[[str], Floats]:
    """A reader of the encoder's tensors by name. Each layer's weight comes as an (inputs, outputs) matrix."""
    from huggingface_hub import try_to_load_from_cache
    from safetensors import SafetensorError, safe_open

    cached = try_to_load_from_cache(f"openai/{name}", _FILE, revision=REVISIONS[name])
    path = cached if isinstance(cached, str) else _download(name)
    try:
        tensors = safe_open(path, "np")
    except (SafetensorError, OSError) as error:
        raise FewsoundError(f"{path}: the {name} weights are damaged; delete the file to fetch it again") from error

    def read(key: str) -> Floats:
        tensor = tensors.get_tensor(f"model.encoder.{key}").astype(np.float32)
        return tensor if tensor.ndim == 1 or key.startswith("embed_positions") else tensor.T.reshape(-1, len(tensor))

    return read


def _download(name: str) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import disable_progress_bars, logging  # type: ignore[attr-defined]

    repository, revision, verbosity = f"openai/{name}", REVISIONS[name], logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        # One short request first: a download retries for minutes, and then hides what went wrong.
        # The weights are public, so the user's token has no reason to travel.
        url = hf_hub_url(repository, _FILE, revision=revision)
        size = get_hf_file_metadata(url, token=False, timeout=_PATIENCE_SECONDS).size or 0
        note(f"Downloading {name} ({size / 1e6:.0f} MB), once. The builtin encoder needs no download.")
        with nullcontext() if progress_is_shown() else disable_progress_bars():
            return hf_hub_download(repository, _FILE, revision=revision, token=False)
    except Exception as error:  # the hub raises its own errors, the system's and its HTTP client's
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        raise FewsoundError(
            f"the {name} weights are not on this computer and could not be downloaded from huggingface.co ({cause}). "
            'Connect once, or use --encoder builtin (in Python, encoder="builtin"), which needs no download'
        ) from error
    finally:
        logging.set_verbosity(verbosity)

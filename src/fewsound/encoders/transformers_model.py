"""A `transformers` audio model as an encoder. Code that comes with a model is never run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import torch
import transformers

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.progress import progress_is_shown
from fewsound.common.trained import digest
from fewsound.encoders.foreign import WINDOW_SECONDS, ForeignEncoder

# How deep in a speech model's stack each kind is best heard.
_DEPTHS = {None: (0.1, 0.35, 0.6), "sounds": (0.1, 0.25), "voices": (0.0, 0.2), "words": (0.6, 0.75)}
_AST_WINDOW, _AST_HOP = 400, 160
_NO_CODE: dict[str, Any] = {"trust_remote_code": False}


@contextmanager
def _quietly() -> Iterator[None]:
    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not progress_is_shown():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _is_used(weight: str) -> bool:
    """The others serve only training or decoding, and are often left out of a checkpoint."""
    return "masked_spec_embed" not in weight and "decoder." not in weight


def _load(name: str) -> tuple[Any, Any]:
    config = transformers.AutoConfig.from_pretrained(name, **_NO_CODE)
    architecture = (config.architectures or [""])[0]
    # These end in a layer of their own that makes the vector; any other is opened without its task's head.
    with_projection = architecture.endswith(("ForXVector", "AudioModelWithProjection"))
    loader = getattr(transformers, architecture) if with_projection else transformers.AutoModel
    model, report = loader.from_pretrained(name, dtype=torch.float32, output_loading_info=True, **_NO_CODE)
    if missing := [key for key in report["missing_keys"] if _is_used(key)]:
        raise ValueError(f"its weights lack {missing[0]}")
    return transformers.AutoFeatureExtractor.from_pretrained(name, **_NO_CODE), model.eval()


def _most_samples_heard(extractor: Any, config: Any) -> int | None:
    """Some extractors drop whatever follows their fixed length, and say nothing."""
    if config.model_type == "audio-spectrogram-transformer":
        # Its last patch may end before its last frame.
        frames = extractor.max_length - (extractor.max_length - config.patch_size) % config.time_stride
        return _AST_WINDOW + (frames - 1) * _AST_HOP
    return getattr(extractor, "nb_max_samples", None) or getattr(extractor, "n_samples", None)  # CLAP; Whisper


class TransformersEncoder(ForeignEncoder):
    def __init__(self, name: str, kind: str | None) -> None:
        self.name, self.kind = name, kind
        try:
            with _quietly():
                self._extractor, self._model = _load(name)
            self.sample_rate = int(self._extractor.sampling_rate)
        except Exception as error:  # the hub, the file readers and each model raise their own
            cause = (
                "it needs its own code, which fewsound never runs" if "trust_remote_code" in str(error) else str(error)
            )
            raise FewsoundError(
                f"{name}: cannot be opened as a transformers audio model: {cause.strip().splitlines()[0][:200]}"
            ) from error
        self._lock = threading.Lock()  # PyTorch spreads each call over the cores itself
        samples = [
            value.flatten()[:256].numpy().tobytes() for key, value in self._model.state_dict().items() if _is_used(key)
        ]
        self.fingerprint = digest(b"".join([*samples, repr((kind, self._extractor.to_json_string())).encode()]))
        self.window_length = WINDOW_SECONDS * self.sample_rate
        if (most := _most_samples_heard(self._extractor, self._model.config)) and most < self.window_length:
            self.window_length, self.fingerprint = most, f"{self.fingerprint}/{most}"
        self.probe()

    def earlier(self) -> ForeignEncoder:
        earlier = copy(self)
        earlier.window_length = WINDOW_SECONDS * self.sample_rate
        earlier.fingerprint = self.fingerprint.partition("/")[0]
        return earlier

    def vector(self, samples: Floats) -> Floats:
        inputs = self._extractor(samples, sampling_rate=self.sample_rate, return_tensors="pt")
        model = self._model
        with self._lock, torch.no_grad():
            if hasattr(model, "get_audio_features"):
                features = model.get_audio_features(**inputs)
                return getattr(features, "pooler_output", features)[0].numpy()
            output = (model.get_encoder() if model.config.is_encoder_decoder else model)(
                **inputs, output_hidden_states=True
            )
        for name in ("embeddings", "audio_embeds", "pooler_output"):
            if (pooled := getattr(output, name, None)) is not None:
                return pooled[0].numpy()
        layers = sorted({round(depth * (len(output.hidden_states) - 1)) for depth in _DEPTHS[self.kind]})
        states = [output.hidden_states[layer][0] for layer in layers]
        frames = torch.cat([torch.layer_norm(state, state.shape[-1:]) for state in states], dim=-1)
        if padded_to := getattr(self._extractor, "n_samples", None):  # Whisper pads to 30 s
            frames = frames[: max(1, len(frames) * len(samples) // padded_to)]
        spread = frames.std(dim=0, correction=0)
        return torch.cat([frames.mean(dim=0), spread - spread.mean()]).numpy()

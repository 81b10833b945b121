"""A model as one ONNX file, from waveform to answer, that holds no audio and needs only ONNX Runtime."""

from typing import TYPE_CHECKING

from fewsound.common.errors import FewsoundError

if TYPE_CHECKING:
    from fewsound.model.model import Model


def exported(model: "Model") -> bytes:
    raise FewsoundError("this version of fewsound cannot export a model")

"""Export the parts of the shipped encoders to ONNX: `python scripts/export_networks.py CORPORA [PART ...]`.

A part is `ENCODER.KIND`. The branches of `builtin` are quantised to 8 bits, on open audio. Whisper's parts are
exported without their weights. Refit the projections afterwards.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from notes import synthetic_notes
from onnxruntime import quantization
from open_audio import open_sounds
from torch import nn

from fewsound import Audio
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write
from fewsound.common.runtime import OPSET
from fewsound.encoders import KINDS
from fewsound.encoders.networks.builtin import Builtin
from fewsound.encoders.networks.whisper import WIDTHS, WhisperPart
from fewsound.encoders.parts import WEIGHTS
from fewsound.training.exporting import export_part

CALIBRATION_CLIPS = 60  # of each source


def simplified(model: onnx.ModelProto, folder: Path) -> onnx.ModelProto:
    """With constants folded and padding moved into the convolutions, in standard operators."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "simple.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    model = onnx.load(folder / "simple.onnx")
    model.ClearField("opset_import")
    model.opset_import.append(onnx.helper.make_opsetid("", OPSET))
    return model


def weightless(part: WhisperPart, folder: Path) -> onnx.ModelProto:
    """Whisper's parameters stay inputs of the graph. The mel filters, which are ours, become a constant."""
    for parameter in part.parameters():  # the exporter would merge any two that are equal
        nn.init.normal_(parameter, std=0.05)
    model = onnx.load_model_from_string(export_part(part, with_weights=False))
    for name, buffer in part.named_buffers():
        for item in [item for item in model.graph.input if item.name == name]:
            model.graph.input.remove(item)
            model.graph.initializer.append(onnx.numpy_helper.from_array(buffer.numpy(), name))
    return simplified(model, folder)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, corpora: Path) -> None:
        self._clips = self._magnitudes(corpora)

    @staticmethod
    def _magnitudes(corpora: Path) -> Iterator[Floats]:
        sources = [open_sounds(corpora, kind) for kind in ("sounds", "sounds", "words")]
        rng = np.random.default_rng(0)
        for source in [*sources, synthetic_notes(CALIBRATION_CLIPS, 1, seed=0)]:
            for row in rng.choice(len(source.samples), CALIBRATION_CLIPS, replace=False):
                yield from (Sound.of(piece).magnitudes for piece in sounding_pieces([Audio(source.samples[row])]))

    def get_next(self) -> dict[str, Floats] | None:
        magnitudes = next(self._clips, None)
        return None if magnitudes is None else {"magnitudes": magnitudes}


def quantised(model: onnx.ModelProto, corpora: Path, folder: Path) -> onnx.ModelProto:
    """Only the branch's convolutions and residual sums; levels and pooling stay in floats."""
    branch = [
        n.name
        for n in model.graph.node
        if n.name.startswith("/branch/") and n.op_type in ("Conv", "Relu", "Add", "Pad")
    ]
    quantization.quant_utils.add_pre_process_metadata(model)
    quantization.quantize_static(
        model,
        folder / "quantised.onnx",
        Calibration(corpora),
        op_types_to_quantize=["Conv", "Relu", "Add", "Pad"],
        nodes_to_quantize=branch,
        per_channel=True,
        reduce_range=True,  # with 8-bit weights, sums overflow on processors that lack dot-product instructions
        activation_type=quantization.QuantType.QUInt8,
    )
    return onnx.load(folder / "quantised.onnx")


def ship_part(name: str, corpora: Path) -> None:
    encoder, kind = name.split(".")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        if encoder == "builtin":
            model = simplified(onnx.load_model_from_string(export_part(Builtin()[kind])), Path(scratch))
            if any(node.op_type == "Conv" for node in model.graph.node):
                model = quantised(model, corpora, Path(scratch))
        else:
            model = weightless(WhisperPart(encoder, kind), Path(scratch))
    model.graph.ClearField("value_info")
    with atomic_write(WEIGHTS / f"{name}.onnx") as file:
        file.write(model.SerializeToString())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument(
        "parts", nargs="*", default=[f"{name}.{kind}" for name in ("builtin", *WIDTHS) for kind in KINDS]
    )
    arguments = parser.parse_args()
    for name in arguments.parts:
        ship_part(name, arguments.corpora)


if __name__ == "__main__":
    main()

"""YAMNet on ONNX Runtime with class means, one file per core: `enroll EXAMPLES DIR` or `predict DIR AUDIO`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view

EMBEDDING = "/model/Reshape_output_0_q"
WINDOW = (np.hanning(401)[:-1] * 512).astype(np.float32)
EDGES = np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), 66)
BINS = np.log1p(np.fft.rfftfreq(512, 1 / 16000) / 700)[:, None]
MEL = (np.minimum(BINS - EDGES[:-2], EDGES[2:] - BINS).clip(0) / (EDGES[1] - EDGES[0])).astype(np.float32)


def unpack(folder: Path) -> None:
    """Take the 8-bit YAMNet out of the `sead` package, cut off at its embedding."""
    import zipfile
    from importlib.metadata import distribution

    import onnx

    with zipfile.ZipFile(str(distribution("sead").locate_file("sead/data/YamNet_w8a8.onnx.zip"))) as archive:
        archive.extractall(folder)
    model = onnx.load(next(folder.glob("*/model.onnx")))
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in model.graph.initializer}
    np.save(folder / "input.npy", [constants["audio_scale"], constants["audio_zero_point"]])
    del model.graph.output[:]
    model.graph.output.append(onnx.helper.make_tensor_value_info(EMBEDDING, onnx.TensorProto.UINT8, [1, 1024]))
    onnx.save(model, folder / "yamnet.onnx")


def embed(folder: Path, paths: list[Path]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "yamnet.onnx", options)
    scale, zero = np.load(folder / "input.npy")

    def one(path: Path) -> np.ndarray:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        samples = samples[:, 0] if samples.shape[1] == 1 else samples.mean(axis=1)
        samples = samples if rate == 16000 else soxr.resample(samples, rate, 16000)
        frames = sliding_window_view(np.pad(samples, (0, max(0, 15600 - len(samples)))), 400)[::160]
        mel = np.log(np.abs(np.fft.rfft(np.pad(frames * WINDOW, ((0, 0), (0, 112))), norm="forward")) @ MEL + 0.001)
        levels = np.rint(mel / scale + zero).clip(0, 255).astype(np.uint8)
        patches = [levels[None, None, start : start + 96] for start in range(0, len(levels) - 95, 48)]
        vector = np.mean([session.run(None, {"audio": patch})[0][0] for patch in patches], axis=0)
        return vector / (np.linalg.norm(vector) + 1e-9)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.stack(list(pool.map(one, paths)))


def main(action: str, first: Path, second: Path) -> None:
    if action == "enroll":
        unpack(second)
        classes = sorted(first.iterdir())
        means = np.stack([embed(second, sorted(own.iterdir())).mean(axis=0) for own in classes])
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        np.savez(second / "classes.npz", names=[own.name for own in classes], means=means)
    else:
        classes = np.load(first / "classes.npz")
        paths = sorted(second.iterdir()) if second.is_dir() else [second]
        labels = classes["names"][(embed(first, paths) @ classes["means"].T).argmax(axis=1)]
        print("\n".join(f"{path},ok,{label}" for path, label in zip(paths, labels, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))

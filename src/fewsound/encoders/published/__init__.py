"""ONNX and LiteRT files as encoders, each fed as its makers feed it."""

"""The shipped encoders, from mel power to features, as ONNX graphs. `export` shares them."""

"""Teachers, material and the training loop behind `builtin`."""

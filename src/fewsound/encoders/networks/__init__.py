"""The PyTorch networks that have published weights. Only training, and those weights, need them."""

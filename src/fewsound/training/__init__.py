"""Networks, one file per method, one loop, and the papers' recipes. Only this package needs PyTorch."""

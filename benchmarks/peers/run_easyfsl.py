"""easyfsl's prototypical networks on stored vectors: `VECTORS.npz SHOT` times 1,000 episodes."""

import sys
import time
from unittest.mock import MagicMock

import numpy as np
import torch

# It imports torchvision without using it here, and passes `data_source`, which PyTorch has dropped.
for name in (
    "torchvision",
    "torchvision.models",
    "torchvision.models.resnet",
    "torchvision.transforms",
    "torchvision.datasets",
):
    sys.modules[name] = MagicMock()
torch.utils.data.Sampler.__init__ = lambda self, data_source=None: None

from easyfsl.datasets.features_dataset import FeaturesDataset  # noqa: E402
from easyfsl.methods.prototypical_networks import PrototypicalNetworks  # noqa: E402
from easyfsl.samplers import TaskSampler  # noqa: E402
from easyfsl.utils import evaluate  # noqa: E402

if __name__ == "__main__":
    stored, times = np.load(sys.argv[1]), []
    dataset = FeaturesDataset(stored["labels"].tolist(), torch.from_numpy(stored["vectors"]), [])
    for _ in range(3):
        started = time.perf_counter()
        sampler = TaskSampler(dataset, n_way=5, n_shot=int(sys.argv[2]), n_query=15, n_tasks=1000)
        loader = torch.utils.data.DataLoader(dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)
        accuracy = evaluate(PrototypicalNetworks(), loader, device="cpu", use_tqdm=False)
        times.append(time.perf_counter() - started)
    print(min(times), 100 * accuracy)

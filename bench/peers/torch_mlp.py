"""The network of Table 1 of the pooling paper, trained by PyTorch."""

import copy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn


def train(
    windows: NDArray[np.int8], labels: NDArray[np.uint8], batch: int, epochs: int, threads: int
) -> float:
    """Takes traces x windows x samples, holds out 15% of the traces, and gives their lowest loss."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    held = torch.from_numpy(np.diff(np.floor(np.arange(len(windows) + 1) * 0.15)) > 0)
    samples, classes = torch.from_numpy(windows).float(), torch.from_numpy(labels).long()
    x, y = samples[~held].flatten(0, 1), classes[~held].flatten()
    deviation, mean = torch.std_mean(x, 0)
    x = (x - mean) / deviation
    held_x, held_y = (samples[held].flatten(0, 1) - mean) / deviation, classes[held].flatten()

    network = nn.Sequential(
        *(nn.Linear(x.shape[1], 50), nn.ReLU(), nn.BatchNorm1d(50)),
        *(nn.Linear(50, 100), nn.ReLU(), nn.BatchNorm1d(100)),
        nn.Linear(100, 256),
    )
    optimiser = torch.optim.Adadelta(network.parameters(), foreach=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.05)
    best = (float("inf"), network.state_dict())
    for _ in range(epochs):
        network.train()
        for rows in torch.randperm(len(x)).split(batch):
            if 2 * len(rows) >= batch:
                optimiser.zero_grad()
                torch.autograd.backward(nn.functional.cross_entropy(network(x[rows]), y[rows]))
                optimiser.step()
        network.eval()
        with torch.inference_mode():
            loss = nn.functional.cross_entropy(network(held_x), held_y).item()
        plateau.step(loss)
        if loss < best[0]:
            best = (loss, copy.deepcopy(network.state_dict()))
    return best[0]

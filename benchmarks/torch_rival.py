"""The paper's network in idiomatic PyTorch, with fused Adam: torch_rival.py DATA.npz EPOCHS BATCH WIDTH ...

Prints each epoch's seconds. It runs in an environment of its own, and uses nothing of the product.
"""

import itertools
import sys
import time

import numpy as np
import torch
from torch import nn


def block(*widths: int) -> nn.Sequential:
    layers = ((nn.Linear(*pair), nn.ReLU(), nn.Dropout(0.5)) for pair in itertools.pairwise(widths))
    return nn.Sequential(*itertools.chain(*layers))


class Network(nn.Module):
    def __init__(self, widths: list[int], units: list[int], classes: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(block(width, *units) for width in widths)
        hops = len(widths)
        self.scores = nn.Sequential(nn.Linear(units[-1], 300, bias=False), nn.Tanh(), nn.Linear(300, hops, bias=False))
        self.head = nn.Sequential(nn.Flatten(), block(hops * units[-1], 512), nn.Linear(512, classes))

    def forward(self, views: list[torch.Tensor], y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss, and the number of right answers."""
        z = torch.stack([encoder(view) for encoder, view in zip(self.encoders, views, strict=True)], dim=1)
        a = self.scores(z).mT.softmax(dim=-1)
        penalty = (a @ a.mT - torch.eye(len(views))).square().sum(dim=(1, 2)).mean()
        logits = self.head(a @ z)
        return nn.functional.cross_entropy(logits, y) + 1e-4 * penalty, (logits.argmax(dim=1) == y).sum()


def main(path: str, epochs: int, batch: int, *units: int) -> None:
    data = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    y, held_y = data.pop("y").long(), data.pop("held_y").long()
    names = [name for name in data if not name.startswith("held_")]
    network = Network([data[name].shape[1] for name in names], list(units), int(y.max()) + 1)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(epochs):
        start = time.perf_counter()
        network.train()
        for rows in torch.randperm(len(y)).split(batch):
            loss, _ = network([data[name][rows] for name in names], y[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        network.eval()
        with torch.inference_mode():
            for rows in torch.arange(len(held_y)).split(batch):
                network([data[f"held_{name}"][rows] for name in names], held_y[rows])
        print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))

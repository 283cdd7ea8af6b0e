"""The paper's network in idiomatic PyTorch, with fused Adam: torch_rival.py DATA.npz EPOCHS BATCH WIDTH ...

Prints each epoch's seconds. It runs in an environment of its own, and uses nothing of the product.
"""

import itertools
import sys
import time

import numpy as np
import torch
from torch import nn

ATTENTION_UNITS = 300
HEAD_UNITS = 512
PENALTY = 1e-4
VALIDATION_PREFIX = "held_"  # DATA.npz has the views and "y", and the same again under this prefix.


def hidden_layers(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(0.5)]
    return nn.Sequential(*layers)


class Network(nn.Module):
    def __init__(self, view_widths: list[int], units: list[int], n_classes: int) -> None:
        super().__init__()
        hops = len(view_widths)
        self.encoders = nn.ModuleList(hidden_layers(width, *units) for width in view_widths)
        self.scores = nn.Sequential(
            nn.Linear(units[-1], ATTENTION_UNITS, bias=False), nn.Tanh(), nn.Linear(ATTENTION_UNITS, hops, bias=False)
        )
        self.head = nn.Sequential(
            nn.Flatten(), hidden_layers(hops * units[-1], HEAD_UNITS), nn.Linear(HEAD_UNITS, n_classes)
        )

    def forward(self, views: list[torch.Tensor], y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss, and the number of correct predictions."""
        codes = torch.stack([encoder(view) for encoder, view in zip(self.encoders, views, strict=True)], dim=1)
        attention = self.scores(codes).mT.softmax(dim=-1)
        penalty = (attention @ attention.mT - torch.eye(len(views))).square().sum(dim=(1, 2)).mean()
        logits = self.head(attention @ codes)
        loss = nn.functional.cross_entropy(logits, y) + PENALTY * penalty
        return loss, (logits.argmax(dim=1) == y).sum()


def main(path: str, epochs: int, batch_size: int, *units: int) -> None:
    arrays = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    train_y = arrays.pop("y").long()
    validation_y = arrays.pop(f"{VALIDATION_PREFIX}y").long()
    names = [name for name in arrays if not name.startswith(VALIDATION_PREFIX)]
    train_views = [arrays[name] for name in names]
    validation_views = [arrays[VALIDATION_PREFIX + name] for name in names]

    network = Network([view.shape[1] for view in train_views], list(units), n_classes=int(train_y.max()) + 1)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(epochs):
        start = time.perf_counter()
        network.train()
        for rows in torch.randperm(len(train_y)).split(batch_size):
            loss, _ = network([view[rows] for view in train_views], train_y[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        network.eval()
        with torch.inference_mode():
            for rows in torch.arange(len(validation_y)).split(batch_size):
                network([view[rows] for view in validation_views], validation_y[rows])
        print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))

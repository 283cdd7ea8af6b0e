"""torch-struct's marginals and their backward pass: torch_struct_rival.py CASE.npz KIND THREADS REPEATS

Prints each repeat's seconds, and writes the marginals and the gradient beside the case, in the product's layout.
It runs in an environment of its own, and uses nothing of the product.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import torch_struct


def chain(unary: torch.Tensor, pairwise: torch.Tensor) -> torch.Tensor:
    """It takes edges alone, as [next, previous], so each unary joins the edge into its step."""
    states = torch.stack([torch.zeros_like(unary), unary], dim=-1)
    edges = pairwise.T + states[:, 1:, :, None]
    edges = torch.cat([edges[:, :1] + states[:, :1, None, :], edges[:, 1:]], dim=1)
    found = torch_struct.LinearChainCRF(edges).marginals
    return torch.cat([found[:, :1, :, 1].sum(-1), found[:, :, 1].sum(-1)], dim=1)


def tree(scores: torch.Tensor) -> torch.Tensor:
    """It keeps the root's arcs on the diagonal."""
    diagonal = torch.eye(scores.shape[1] - 1, dtype=torch.bool)
    found = torch_struct.DependencyCRF(torch.where(diagonal, scores[:, :1, 1:], scores[:, 1:, 1:])).marginals
    rows = torch.cat([found.diagonal(dim1=1, dim2=2)[:, None], found * ~diagonal], dim=1)
    return torch.nn.functional.pad(rows, (1, 0))


def main(path: Path, kind: str, threads: int, repeats: int) -> None:
    warnings.filterwarnings("ignore", ".*arg_constraints")
    torch.set_num_threads(threads)
    direction, *inputs = map(torch.from_numpy, np.load(path).values())
    inputs = [tensor.requires_grad_() for tensor in inputs]
    for _ in range(repeats):
        start = time.perf_counter()
        marginals = chain(*inputs) if kind == "chain" else tree(*inputs)
        gradient, *_ = torch.autograd.grad((marginals * direction).sum(), inputs)
        print(time.perf_counter() - start)
    np.savez(path.with_name("answers.npz"), marginals.detach().numpy(), gradient.numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))

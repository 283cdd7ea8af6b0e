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


def chain_marginals(unary: torch.Tensor, pairwise: torch.Tensor) -> torch.Tensor:
    """torch-struct takes edges alone, as [next, previous], so each unary score joins the edge into its step."""
    states = torch.stack([torch.zeros_like(unary), unary], dim=-1)
    edges = pairwise.T + states[:, 1:, :, None]
    edges = torch.cat([edges[:, :1] + states[:, :1, None, :], edges[:, 1:]], dim=1)
    edge_marginals = torch_struct.LinearChainCRF(edges).marginals
    first_step = edge_marginals[:, :1, :, 1].sum(-1)
    later_steps = edge_marginals[:, :, 1].sum(-1)
    return torch.cat([first_step, later_steps], dim=1)


def tree_marginals(scores: torch.Tensor) -> torch.Tensor:
    """torch-struct keeps the root's arcs on the diagonal."""
    diagonal = torch.eye(scores.shape[1] - 1, dtype=torch.bool)
    arc_scores = torch.where(diagonal, scores[:, :1, 1:], scores[:, 1:, 1:])
    marginals = torch_struct.DependencyCRF(arc_scores).marginals
    from_root = marginals.diagonal(dim1=1, dim2=2)[:, None]
    from_tokens = marginals * ~diagonal
    return torch.nn.functional.pad(torch.cat([from_root, from_tokens], dim=1), (1, 0))  # No arc leads to the root.


def main(path: Path, kind: str, threads: int, repeats: int) -> None:
    warnings.filterwarnings("ignore", ".*arg_constraints")
    torch.set_num_threads(threads)
    upstream, *scores = map(torch.from_numpy, np.load(path).values())
    scores = [tensor.requires_grad_() for tensor in scores]
    for _ in range(repeats):
        start = time.perf_counter()
        marginals = chain_marginals(*scores) if kind == "chain" else tree_marginals(*scores)
        gradient, *_ = torch.autograd.grad((marginals * upstream).sum(), scores)
        print(time.perf_counter() - start)
    np.savez(path.with_name("outputs.npz"), marginals.detach().numpy(), gradient.numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))

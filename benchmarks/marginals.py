"""marginals.py KIND: a forward and a backward pass of "chain" or "tree" marginals, beside torch-struct's.

Both use as many threads as the process has cores, so `taskset` sets the number.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

import samv_keras as samv
from benchmarks.common import median_seconds, report
from benchmarks.speed import TORCH

BATCH_SIZE = 32
TOKENS = 50
SCORE_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "chain": [(BATCH_SIZE, TOKENS), (2, 2)],
    "tree": [(BATCH_SIZE, TOKENS + 1, TOKENS + 1)],
}
REPEATS = {"chain": 100, "tree": 10}
ROUNDS = 2  # The two take turns, since a shared machine's speed drifts.
WARM_UP_REPEATS = 3


def random_case(kind: str) -> list[np.ndarray]:
    """The gradient that flows back into the marginals, and then the scores."""
    random = np.random.default_rng(0)
    shapes = [SCORE_SHAPES[kind][0], *SCORE_SHAPES[kind]]
    return [random.normal(size=shape).astype("float32") for shape in shapes]


def our_passes(kind: str, case: list[np.ndarray]) -> Callable[[], list[np.ndarray]]:
    """A compiled function that returns the marginals, and then the gradient of each array of scores."""
    marginals_of: Callable[..., tf.Tensor] = samv.attention.tree_marginals
    if kind == "chain":
        marginals_of = samv.attention.chain_marginals
    tensors = [tf.constant(array) for array in case]

    @tf.function(jit_compile=True)
    def forward_and_backward(upstream: tf.Tensor, *scores: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(scores)
            marginals = marginals_of(*scores)
            loss = tf.reduce_sum(marginals * upstream)
        return [marginals, *tape.gradient(loss, scores)]

    return lambda: [tensor.numpy() for tensor in forward_and_backward(*tensors)]


def time_rival(kind: str, case_file: Path, threads: int) -> list[float]:
    script = Path(__file__).with_name("torch_struct_rival.py")
    command = [TORCH, script, case_file, kind, threads, WARM_UP_REPEATS + REPEATS[kind]]
    lines = subprocess.check_output([str(word) for word in command], text=True).split()
    return [float(line) for line in lines[WARM_UP_REPEATS:]]


def main(kind: str, folder: Path) -> None:
    threads = len(os.sched_getaffinity(0))
    case = random_case(kind)
    np.savez(folder / "case.npz", *case)
    run_ours = our_passes(kind, case)

    first_call_seconds = median_seconds(run_ours, 1)
    our_times = []
    rival_times = []
    for _ in range(ROUNDS):
        our_times.append(median_seconds(run_ours, REPEATS[kind]))
        rival_times += time_rival(kind, folder / "case.npz", threads)
    our_seconds = float(np.median(our_times))
    rival_seconds = float(np.median(rival_times))

    # The rival keeps the marginals and the first gradient.
    outputs = zip(run_ours()[:2], np.load(folder / "outputs.npz").values(), strict=True)
    report(
        threads=threads,
        ours_ms=1e3 * our_seconds,
        torch_struct_ms=1e3 * rival_seconds,
        gain=rival_seconds / our_seconds,
        first_call_s=first_call_seconds,
        largest_difference=max(np.abs(ours - rivals).max() for ours, rivals in outputs),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))

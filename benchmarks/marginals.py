"""marginals.py KIND: a forward and a backward pass of "chain" or "tree" marginals, beside torch-struct's.

Both use as many threads as the process has cores, so `taskset` sets the number.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.common import median_seconds, report
from benchmarks.speed import TORCH
from samv_keras.attention import chain_marginals, tree_marginals

BATCH, TOKENS = 32, 50
REPEATS = {"chain": 100, "tree": 10}
ROUNDS = 2  # The two take turns, since a shared machine's speed drifts.
WARM_UP = 3


def main(kind: str, scratch: Path) -> None:
    threads, random = len(os.sched_getaffinity(0)), np.random.default_rng(0)
    shapes = [(BATCH, TOKENS), (2, 2)] if kind == "chain" else [(BATCH, TOKENS + 1, TOKENS + 1)]
    arrays = [random.normal(size=shape).astype("float32") for shape in (shapes[0], *shapes)]
    np.savez(scratch / "case.npz", *arrays)
    tensors = [tf.constant(array) for array in arrays]

    @tf.function(jit_compile=True)
    def both_passes(direction: tf.Tensor, *inputs: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            marginals = chain_marginals(*inputs) if kind == "chain" else tree_marginals(inputs[0])
            total = tf.reduce_sum(marginals * direction)
        return marginals, *tape.gradient(total, inputs)

    def ours() -> list[np.ndarray]:
        return [tensor.numpy() for tensor in both_passes(*tensors)]

    first_call = median_seconds(ours, 1)
    script = Path(__file__).with_name("torch_struct_rival.py")
    rival = [TORCH, script, scratch / "case.npz", kind, threads, WARM_UP + REPEATS[kind]]
    own, theirs = [], []
    for _ in range(ROUNDS):
        own.append(median_seconds(ours, REPEATS[kind]))
        theirs += subprocess.check_output(list(map(str, rival)), text=True).split()[WARM_UP:]
    seconds, their_seconds = float(np.median(own)), float(np.median(np.array(theirs, float)))
    pairs = zip(ours()[:2], np.load(scratch / "answers.npz").values(), strict=True)
    report(
        threads=threads,
        ours_ms=1e3 * seconds,
        torch_struct_ms=1e3 * their_seconds,
        gain=their_seconds / seconds,
        first_call_s=first_call,
        largest_difference=max(np.abs(first - second).max() for first, second in pairs),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))

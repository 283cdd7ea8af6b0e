"""restricted.py KIND: a forward and a backward pass of "restricted" or "full" self-attention, by length."""

import ctypes
import sys
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from benchmarks.common import median_seconds, memory, report
from samv_keras.attention import RestrictedSelfAttention

LENGTHS = (512, 1024, 2048, 4096, 8192, 16_384)
WIDTH, HEADS, RADIUS = 64, 2, 64


def measure(kind: str, steps: int) -> dict[str, float]:
    """The memory is how far the process's peak rises during the timed passes, once compilation is over."""
    full = kind == "full"
    layer = keras.layers.MultiHeadAttention(HEADS, WIDTH // HEADS) if full else RestrictedSelfAttention(HEADS, RADIUS)
    layer.build(*[(None, None, WIDTH)] * (1 + full))

    @tf.function(jit_compile=True)
    def both_passes(x: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(tf.square(layer(x, x) if full else layer(x)))
        return tape.gradient(total, [x, *layer.trainable_weights])

    x = tf.random.normal((1, steps, WIDTH), seed=0)
    repeats = 3 if median_seconds(lambda: both_passes(x)[0].numpy(), 1) > 2 else 15
    ctypes.CDLL(None).malloc_trim(0)  # Or the passes would reuse memory that the process already holds.
    Path("/proc/self/clear_refs").write_text("5")  # Starts the record of the peak again.
    before = memory("VmRSS")
    seconds = median_seconds(lambda: both_passes(x)[0].numpy(), repeats)
    return {f"ms_{steps}": 1e3 * seconds, f"mib_{steps}": memory() - before}


if __name__ == "__main__":
    report(**{name: value for steps in LENGTHS for name, value in measure(sys.argv[1], steps).items()})

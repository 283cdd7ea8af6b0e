"""restricted.py KIND: a forward and a backward pass of "restricted" or "full" self-attention, by length."""

import sys
from typing import Any

import keras
import tensorflow as tf

from benchmarks.common import median_seconds, report
from samv_keras.attention import RestrictedSelfAttention

LENGTHS = (512, 1024, 2048, 4096, 8192, 16_384)
WIDTH, HEADS, RADIUS = 64, 2, 64


def measure(kind: str, steps: int) -> dict[str, float]:
    """The memory is the peak of TensorFlow's allocator during the timed passes."""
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
    both_passes(x)
    tf.config.experimental.reset_memory_stats("CPU:0")
    seconds = median_seconds(lambda: both_passes(x)[0].numpy(), repeats=3 if full and steps > 4096 else 15)
    return {
        f"ms_{steps}": 1e3 * seconds,
        f"mib_{steps}": tf.config.experimental.get_memory_info("CPU:0")["peak"] / 2**20,
    }


if __name__ == "__main__":
    report(**{name: value for steps in LENGTHS for name, value in measure(sys.argv[1], steps).items()})

"""restricted.py KIND: a forward and a backward pass of "restricted" or "full" self-attention, by length."""

import os
import sys

import keras
import tensorflow as tf

import samv_keras as samv
from benchmarks.common import median_seconds, report

LENGTHS = (512, 1024, 2048, 4096, 8192, 16_384)
WIDTH = 64
HEADS = 2
RADIUS = 64


def built_layer(kind: str) -> keras.layers.Layer:
    shape = (None, None, WIDTH)
    if kind == "full":
        layer = keras.layers.MultiHeadAttention(HEADS, WIDTH // HEADS)
        layer.build(shape, shape)
    else:
        layer = samv.attention.RestrictedSelfAttention(HEADS, RADIUS)
        layer.build(shape)
    return layer


def measure(kind: str, length: int) -> dict[str, float]:
    """The memory is the peak of TensorFlow's allocator during the timed passes."""
    layer = built_layer(kind)

    @tf.function(jit_compile=True)
    def gradients(x: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(x)
            outputs = layer(x, x) if kind == "full" else layer(x)
            loss = tf.reduce_sum(tf.square(outputs))
        return tape.gradient(loss, [x, *layer.trainable_weights])

    x = tf.random.normal((1, length, WIDTH), seed=0)
    gradients(x)  # Compiles.
    tf.config.experimental.reset_memory_stats("CPU:0")
    repeats = 3 if kind == "full" and length > 4096 else 15
    seconds = median_seconds(lambda: gradients(x)[0].numpy(), repeats)
    peak_bytes = tf.config.experimental.get_memory_info("CPU:0")["peak"]
    return {f"ms_{length}": 1e3 * seconds, f"mib_{length}": peak_bytes / 2**20}


def main(kind: str) -> None:
    # TensorFlow's plain CPU allocator keeps no statistics. It reads this at its first operation.
    os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    figures: dict[str, float] = {}
    for length in LENGTHS:
        figures |= measure(kind, length)
    report(**figures)


if __name__ == "__main__":
    main(sys.argv[1])

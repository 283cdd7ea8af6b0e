"""What this machine can do at best, through XLA on all cores: a large product, and a pass over memory."""

import tensorflow as tf

from benchmarks.common import median_seconds, report

if __name__ == "__main__":
    square, long = tf.random.normal((2048, 2048)), tf.Variable(tf.ones(2**27))

    @tf.function(jit_compile=True)
    def scale_in_place() -> None:
        long.assign(long * 1.0001)

    product = tf.function(tf.matmul, jit_compile=True)
    report(
        gflop_a_second=2 * 2048**3 / median_seconds(lambda: product(square, square), 11) / 1e9,
        gigabytes_a_second=2 * 4 * 2**27 / median_seconds(scale_in_place, 11) / 1e9,
    )

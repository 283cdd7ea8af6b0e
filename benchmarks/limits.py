"""What this machine can do at best, through XLA on all cores: a large matrix product, and a pass over memory."""

import tensorflow as tf

from benchmarks.common import median_seconds, report

MATRIX_SIDE = 2048
VECTOR_LENGTH = 2**27
FLOAT_BYTES = 4
REPEATS = 11


def gigaflops() -> float:
    matrix = tf.random.normal((MATRIX_SIDE, MATRIX_SIDE))
    multiply = tf.function(tf.matmul, jit_compile=True)
    operations = 2 * MATRIX_SIDE**3
    return operations / median_seconds(lambda: multiply(matrix, matrix), REPEATS) / 1e9


def gigabytes_a_second() -> float:
    vector = tf.Variable(tf.ones(VECTOR_LENGTH))

    @tf.function(jit_compile=True)
    def scale_in_place() -> None:
        vector.assign(vector * 1.0001)

    bytes_read_and_written = 2 * FLOAT_BYTES * VECTOR_LENGTH
    return bytes_read_and_written / median_seconds(scale_in_place, REPEATS) / 1e9


if __name__ == "__main__":
    report(gflop_a_second=gigaflops(), gigabytes_a_second=gigabytes_a_second())

"""Keras layers, written on public `keras.ops` alone."""

"""Views in memory as a tf.data.Dataset. Only `MultiViewData.to_dataset` imports this, since it needs TensorFlow."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from samv_data import checks
from samv_data.view import View


def as_dataset(
    views: Mapping[str, View], y: np.ndarray | None, batch_size: int, shuffle: bool, seed: int | None
) -> tf.data.Dataset:
    """The data set holds row numbers and looks up each batch, so no view is copied or made dense as a whole."""

    def batch_of(rows: np.ndarray) -> object:
        x = {name: view.dense(rows) for name, view in views.items()}
        if y is None:
            return x
        return x, y[rows] if y.dtype.names is None else {name: y[name][rows] for name in y.dtype.names}

    example = batch_of(np.arange(0))
    parts = tf.nest.flatten(example)

    def look_up(rows: tf.Tensor) -> object:
        dtypes = [part.dtype for part in parts]
        tensors = tf.numpy_function(lambda rows: tf.nest.flatten(batch_of(rows)), [rows], dtypes, stateful=False)
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.set_shape((None, *part.shape[1:]))
        return tf.nest.pack_sequence_as(example, tensors)

    n_rows = len(next(iter(views.values())))
    row_numbers = tf.data.Dataset.range(n_rows)
    if shuffle:
        row_numbers = row_numbers.shuffle(n_rows, seed)
    return row_numbers.batch(checks.integer("batch_size", batch_size)).map(look_up)

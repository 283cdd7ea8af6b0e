"""A stage of the network for rows in memory."""

import keras
import numpy as np
from keras import ops

from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.rows import Rows


def predict_rows(model: keras.Model, rows: Rows) -> np.ndarray:
    """As `predict`, without its second of tracing. The batches are large, so running eagerly costs little."""
    step = inference_batch_size(rows)
    # Every batch is full, so that a row's rounding does not depend on its place.
    batches = (rows.batch(np.arange(start, start + step) % len(rows))[0] for start in range(0, len(rows), step))
    found = [ops.convert_to_numpy(ops.cast(model(x, training=False), "float32")) for x in batches]
    return np.concatenate(found)[: len(rows)]

"""A stage of the network for rows in memory."""

import keras
import numpy as np
from keras import ops

from samv_keras.model.fitting.batches import roomy_batch_size
from samv_keras.model.rows import Rows


def outputs(model: keras.Model, rows: Rows) -> np.ndarray:
    """As `predict`, without its second of tracing. The batches are large, so running eagerly costs little."""
    step = roomy_batch_size(rows)
    batches = (rows.batch(slice(start, start + step))[0] for start in range(0, len(rows), step))
    return np.concatenate([ops.convert_to_numpy(ops.cast(model(x, training=False), "float32")) for x in batches])

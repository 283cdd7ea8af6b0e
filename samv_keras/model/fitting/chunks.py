"""How several batches travel into one call of a compiled program: as arrays of shape (steps, batch, ...)."""

from typing import Any

import numpy as np
import tensorflow as tf

from samv_data.view import View
from samv_keras.model.rows import Rows

CHUNK_BYTES = 2**26  # Bounds the memory beside the data, and the wait for Ctrl-C or a progress bar.
MOST_STEPS = 256
MOST_DENSE_CELLS = 2**20  # A sparse view with a larger batch than this travels as its entries.


class Packing:
    """Packs chunks of `rows` on the host, and unpacks one batch of a chunk inside the program."""

    def __init__(self, rows: Rows, batch_size: int) -> None:
        self.rows = rows
        self.entries = {
            name: _most_entries(view, batch_size)
            for name, view in rows.views.items()
            if view.sparse and batch_size * view.width > MOST_DENSE_CELLS
        }
        # A batch that is scattered is small to send, but not as quick to train on as its size says.
        cells = sum(
            max(3 * self.entries[name], batch_size * view.width // 32)
            if name in self.entries
            else batch_size * view.cells
            for name, view in rows.views.items()
        )
        self.most_steps = int(np.clip(CHUNK_BYTES // (4 * cells), 1, MOST_STEPS))

    def specs(self) -> list[tf.TensorSpec]:
        """Steps, batch size and entries are left open: one trace serves them all, and XLA compiles for each."""
        arrays = self.pack(np.zeros((1, 1), int))
        return [tf.TensorSpec((None, None, *array.shape[2:]), array.dtype) for array in arrays]

    def pack(self, table: np.ndarray) -> list[np.ndarray]:
        """The arrays for a table (steps, batch) of row numbers."""
        arrays = []
        for name, view in self.rows.views.items():
            if name in self.entries:
                arrays += [*_entries(view, table, self.entries[name]), view.present[table]]
            else:
                arrays.append(view.dense(table.ravel()).reshape(*table.shape, *view.values.shape[1:]))
        return arrays + list(self.rows.labels_and_weights(table))

    def unpack(self, arrays: list[tf.Tensor], step: tf.Tensor) -> tuple[Any, ...]:
        parts = (array[step] for array in arrays)
        x = {}
        for name, view in self.rows.views.items():
            if name in self.entries:
                places, values, present = next(parts), next(parts), next(parts)
                dense = tf.scatter_nd(places, values, (tf.shape(present)[0], view.width))
                x[name] = tf.where(present[:, None], dense, np.nan)
            else:
                x[name] = next(parts)
        return x, *parts


def _most_entries(view: View, batch_size: int) -> int:
    """Room for the fullest possible batch, even one filled up with row 0. Rounded up, so that folds agree."""
    entries = np.diff(view.values.indptr)
    fullest = np.maximum(np.sort(entries)[-batch_size:], entries[0]).sum() + entries[0] * max(batch_size - len(view), 0)
    return 1 << int(fullest).bit_length()


def _entries(view: View, table: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Each batch's (row, column) pairs and values. The padding adds zeros to the first cell."""
    places, values = np.zeros((len(table), room, 2), "int32"), np.zeros((len(table), room), "float32")
    for step, rows in enumerate(table):
        cells = view.values[rows].tocoo()
        places[step, : cells.nnz], values[step, : cells.nnz] = np.c_[cells.row, cells.col], cells.data
    return places, values

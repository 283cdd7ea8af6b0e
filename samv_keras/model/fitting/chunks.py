"""Chunks: many batches in a few arrays of shape (steps, batch, ...), for one call of a compiled program."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import keras
import numpy as np
from keras import ops

from samv_data.view import View
from samv_keras.masking import Tensor
from samv_keras.model.fitting.step import Batch
from samv_keras.model.rows import Rows

MAX_CHUNK_BYTES = 2**26  # Bounds the memory beside the data, and the wait for Ctrl-C or a progress bar.
MAX_CHUNK_STEPS = 256
MAX_DENSE_CELLS = 2**20  # A sparse view with a larger batch than this is sent as its non-zero entries.

Array = Any  # NumPy's on the host, and the backend's inside a program.
Carried = TypeVar("Carried")


class Chunk(NamedTuple):
    """Each view is one dense array, or three: the positions and values of its entries, and the rows that have it."""

    views: list[list[Array]]
    labels_and_weights: list[Array]
    row_count: Array  # The rows after these are padding.


class ChunkFormat:
    """Packs rows into a chunk on the host, and takes the chunk apart again inside a program."""

    def __init__(self, rows: Rows, batch_size: int) -> None:
        self.rows = rows
        self.entries_per_batch = {
            name: _max_entries(view, batch_size)
            for name, view in rows.views.items()
            if view.sparse and batch_size * view.width > MAX_DENSE_CELLS
        }
        batch_bytes = 4 * sum(self._batch_cells(name, batch_size) for name in rows.views)
        self.max_steps = int(np.clip(MAX_CHUNK_BYTES // batch_bytes, 1, MAX_CHUNK_STEPS))
        self._label_structure = rows.labels_and_weights(slice(0))

    def _batch_cells(self, name: str, batch_size: int) -> int:
        view = self.rows.views[name]
        if name not in self.entries_per_batch:
            return batch_size * view.cells
        # Entries are small to send, but their batch takes longer to train on than that size says.
        return max(3 * self.entries_per_batch[name], batch_size * view.width // 32)

    def signature(self) -> Hashable:
        """Equal for formats whose chunks differ only in their steps, batch size and number of entries."""
        views = [(name, view.values.shape[1:], view.values.dtype) for name, view in self.rows.views.items()]
        labels = [
            (path, array.shape[1:], array.dtype) for path, array in keras.tree.flatten_with_path(self._label_structure)
        ]
        return tuple(views), tuple(self.entries_per_batch), tuple(labels)

    def pack(self, row_numbers: np.ndarray, steps: int, batch_size: int) -> Chunk:
        """These rows in order, padded to `steps` batches. Padding has no view, and the labels of row 0."""
        row_count = len(row_numbers)
        padded_numbers = np.zeros(steps * batch_size, int)
        padded_numbers[:row_count] = row_numbers

        def in_batches(array: np.ndarray) -> np.ndarray:
            return array.reshape(steps, batch_size, *array.shape[1:])

        views = []
        for name, view in self.rows.views.items():
            if name in self.entries_per_batch:
                present = view.present[padded_numbers]
                present[row_count:] = False
                positions, values = _entries(view, in_batches(padded_numbers), self.entries_per_batch[name])
                views.append([positions, values, in_batches(present)])
            else:
                dense = view.dense(padded_numbers)
                dense[row_count:] = np.nan
                views.append([in_batches(dense)])
        labels_and_weights = keras.tree.flatten(self.rows.labels_and_weights(padded_numbers))
        return Chunk(views, [in_batches(array) for array in labels_and_weights], np.array(row_count, "int32"))

    def loop(self, take_step: Callable[[Carried, Batch], Carried], state: Carried, chunk: Chunk) -> Carried:
        """Inside a program: calls `take_step` on each batch that has a real row, and returns the last state."""
        batch_size = ops.shape(chunk.views[0][-1])[1]

        def has_rows(step: Tensor, state: Carried) -> Tensor:
            return step * batch_size < chunk.row_count

        def body(step: Tensor, state: Carried) -> tuple[Tensor, Carried]:
            row_count = ops.minimum(chunk.row_count - step * batch_size, batch_size)
            return step + 1, take_step(state, self._unpack(chunk, step, row_count))

        _, state = ops.while_loop(has_rows, body, (ops.convert_to_tensor(0, "int32"), state))
        return state

    def _unpack(self, chunk: Chunk, step: Tensor, row_count: Tensor) -> Batch:
        x = {}
        for (name, view), arrays in zip(self.rows.views.items(), chunk.views, strict=True):
            if name in self.entries_per_batch:
                positions, values, present = (array[step] for array in arrays)
                dense = ops.scatter(positions, values, (ops.shape(present)[0], view.width))
                x[name] = ops.where(present[:, None], dense, np.nan)
            else:
                x[name] = arrays[0][step]
        arrays = [array[step] for array in chunk.labels_and_weights]
        labels_and_weights = keras.tree.pack_sequence_as(self._label_structure, arrays)
        _, y, sample_weight = keras.utils.unpack_x_y_sample_weight((x, *labels_and_weights))
        return Batch(x, y, sample_weight, row_count)


def _max_entries(view: View, batch_size: int) -> int:
    """Room for the fullest possible batch, even one padded with row 0. A power of two, so that folds agree on it."""
    entries_per_row = np.diff(view.values.indptr)
    candidates = np.concatenate([entries_per_row, np.full(batch_size, entries_per_row[0])])
    fullest_batch = int(np.sort(candidates)[-batch_size:].sum())
    return 2 ** fullest_batch.bit_length()


def _entries(view: View, batches: np.ndarray, entries_per_batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Each batch's (row, column) pairs and their values. Unused entries add zero to the first cell."""
    positions = np.zeros((len(batches), entries_per_batch, 2), "int32")
    values = np.zeros((len(batches), entries_per_batch), "float32")
    for step, row_numbers in enumerate(batches):
        batch = view.values[row_numbers].tocoo()
        positions[step, : batch.nnz] = np.column_stack([batch.row, batch.col])
        values[step, : batch.nnz] = batch.data
    return positions, values

"""Rows in batches, in the order that every loop uses."""

from typing import Any

import keras
import numpy as np

from samv_data import checks
from samv_keras.model.rows import Rows

MOST_CELLS_AS_ARRAYS = 2**25
ROW_MULTIPLE = 32
ROOMY_ROWS = 1024
ROOMY_CELLS = 2**22


class Batches(keras.utils.PyDataset):
    """One dense batch at a time, so a sparse view is never dense whole.

    With a seed, an epoch's order follows from it and from `steps_done`. Training in several calls of `fit`, or on
    several machines, therefore sees the same batches as training in one.
    With a `size`, an epoch draws only so many rows.
    """

    def __init__(self, rows: Rows, batch_size: int, seed: int | None = None, size: int | None = None) -> None:
        super().__init__()
        self.rows, self.batch_size, self.seed = rows, checks.integer("batch_size", batch_size), seed
        self.size = size or len(rows)
        self.steps_done = 0
        self._order = np.arange(self.size)

    def __len__(self) -> int:
        return -(-self.size // self.batch_size)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        if index == 0:  # With steps_per_epoch, one pass spans several epochs and must keep its order.
            self._order = self.order()
        return self.rows.batch(self._order[index * self.batch_size : (index + 1) * self.batch_size])

    def order(self) -> np.ndarray:
        if self.seed is None:
            return np.arange(self.size)
        return np.random.default_rng([self.seed, self.steps_done]).permutation(len(self.rows))[: self.size]


class Reshuffle(keras.callbacks.Callback):
    def __init__(self, batches: Batches, steps_done: int, initial_epoch: int) -> None:
        super().__init__()
        self.batches, self.steps_done, self.initial_epoch = batches, steps_done, initial_epoch

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.batches.steps_done = self.steps_done + abs(epoch - self.initial_epoch) * len(self.batches)


def for_keras(source: Any, batch_size: int | None) -> dict[str, Any]:
    """The data arguments of Keras's `evaluate` or `predict`.

    Small data goes as arrays: TensorFlow's first use of a generator changes how the whole process allocates memory,
    and makes later training slower.
    """
    if not isinstance(source, Rows):
        return {"x": source}
    batch_size = batch_size or inference_batch_size(source)
    if len(source) * sum(view.cells for view in source.views.values()) > MOST_CELLS_AS_ARRAYS:
        return {"x": Batches(source, batch_size)}
    return dict(zip(("x", "y", "sample_weight"), source.batch(), strict=False), batch_size=batch_size)


def first_batch(source: Any) -> Any:
    """An example of what a source that can be read again yields."""
    return source.rows.batch(slice(1)) if isinstance(source, Batches) else next(iter(source))


def inference_batch_size(rows: Rows) -> int:
    """For rows that are only scored, where the batch size changes no result."""
    cells = sum(view.cells for view in rows.views.values())
    most = int(np.clip(ROOMY_CELLS // cells, ROW_MULTIPLE, ROOMY_ROWS))
    return round_up_rows(-(-len(rows) // -(-len(rows) // most)))


def round_up_rows(rows: int) -> int:
    """A batch size for these rows on which folds of one data set agree, and so share a compiled program."""
    return -(-rows // ROW_MULTIPLE) * ROW_MULTIPLE

"""Pairs of a source and a target, in padded batches of similar length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from seq2seq.text import PAD, START

# Pairs are padded to the lengths below which these shares of them lie. XLA compiles for each, so it gets few.
FEW_SHAPES = (0.3, 0.6, 0.85, 0.98, 1.0)
MANY_SHAPES = (*np.linspace(0.05, 0.95, 19), 0.98, 0.995, 1.0)


@dataclass(frozen=True)
class Pairs:
    """A source is codes or a picture. A target is codes that end with END."""

    sources: Sequence[np.ndarray]
    targets: Sequence[np.ndarray]


def padded(rows: Sequence[np.ndarray], length: int | None = None) -> np.ndarray:
    return np.stack(rows) if rows[0].ndim > 1 else keras.utils.pad_sequences(rows, length, padding="post", value=PAD)


def shifted(targets: np.ndarray) -> np.ndarray:
    """What the decoder reads in order to write these."""
    return np.where(targets == PAD, PAD, np.pad(targets, ((0, 0), (1, 0)), constant_values=START)[:, :-1])


class Batches:
    """Each has about `tokens` target tokens. `shuffle` draws an epoch's order."""

    def __init__(self, pairs: Pairs, tokens: int, few_shapes: bool = False) -> None:
        self.pairs = pairs
        sides = (pairs.sources, pairs.targets)
        lengths = np.array([[len(row) if row.ndim == 1 else 0 for row in side] for side in sides]).T
        longest = lengths.max(axis=1)
        limits = np.quantile(longest, FEW_SHAPES if few_shapes else MANY_SHAPES, method="higher")
        group = np.searchsorted(limits, longest)
        self.groups = []
        for rows in (np.flatnonzero(group == number) for number in np.unique(group)):
            shape = lengths[rows].max(axis=0)
            count = min(-(-len(rows) * shape[1] // tokens), len(rows))
            self.groups.append((rows, shape, count, -(-len(rows) // count)))
        self.shuffle(0)

    def shuffle(self, *seed: int) -> None:
        random = np.random.default_rng(seed)
        self.plan = []
        for rows, shape, count, size in self.groups:
            # A row that fills up the last batch is a repeat, with no weight.
            order, weights = np.resize(random.permutation(rows), count * size), np.arange(count * size) < len(rows)
            self.plan += [(order[at::count], weights[at::count], shape) for at in range(count)]
        random.shuffle(self.plan)

    def dataset(self) -> tf.data.Dataset:
        """With the lengths left open. Keras would take them for fixed whenever the first two batches agree."""

        def spec(array: np.ndarray) -> tf.TensorSpec:
            return tf.TensorSpec((None, *array.shape[1:]) if array.ndim > 2 else (None, None), array.dtype)

        batches = tf.data.Dataset.from_generator(self.__iter__, output_signature=tf.nest.map_structure(spec, self[0]))
        return batches.apply(tf.data.experimental.assert_cardinality(len(self)))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, index: int) -> Any:
        rows, weights, shape = self.plan[index]
        sources = padded([self.pairs.sources[row] for row in rows], shape[0])
        targets = padded([self.pairs.targets[row] for row in rows], shape[1])
        return (sources, shifted(targets)), targets, ((targets != PAD) & weights[:, None]).astype("float32")

"""Pairs of a source and a target, in padded batches of similar length."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from seq2seq.text import PAD, START

# The quantiles of length at which one bucket of pairs ends and the next begins. XLA compiles once for each bucket.
FEW_BUCKETS = (0.3, 0.6, 0.85, 0.98, 1.0)
MANY_BUCKETS = (*np.linspace(0.05, 0.95, 19), 0.98, 0.995, 1.0)

# As `fit` takes it: (sources, the decoder's inputs), the targets, and a weight for each target token.
Batch = tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Pairs:
    """A source is token ids or a picture. A target is token ids that end with END."""

    sources: Sequence[np.ndarray]
    targets: Sequence[np.ndarray]


class Bucket(NamedTuple):
    """The numbers of the pairs that are padded to the same lengths."""

    rows: np.ndarray
    source_length: int
    target_length: int


class BatchPlan(NamedTuple):
    """The pairs of one batch. A repeat only fills the batch up, and gets no weight."""

    bucket: Bucket
    rows: np.ndarray
    is_repeat: np.ndarray


def stack_padded(rows: Sequence[np.ndarray], length: int | None = None) -> np.ndarray:
    """Pictures are stacked as they are, and token ids padded to `length` or else to the longest."""
    if _is_picture(rows[0]):
        return np.stack(rows)
    return keras.utils.pad_sequences(rows, length, padding="post", value=PAD)


def decoder_inputs(targets: np.ndarray) -> np.ndarray:
    """What the decoder reads in order to write these: START, and then each token one step late."""
    shifted = np.insert(targets[:, :-1], 0, START, axis=1)
    return np.where(targets == PAD, PAD, shifted)


class Batches:
    """Batches of about `batch_tokens` target tokens each. `shuffle` draws an epoch's order."""

    def __init__(self, pairs: Pairs, batch_tokens: int, few_buckets: bool = False) -> None:
        self.pairs = pairs
        self.batch_tokens = batch_tokens
        self.buckets = _buckets(pairs, FEW_BUCKETS if few_buckets else MANY_BUCKETS)
        self.plans: list[BatchPlan] = []
        self.shuffle(0)

    def shuffle(self, *seed: int) -> None:
        random = np.random.default_rng(seed)
        self.plans = []
        for bucket in self.buckets:
            n_pairs = len(bucket.rows)
            n_batches = min(math.ceil(n_pairs * bucket.target_length / self.batch_tokens), n_pairs)
            n_slots = n_batches * math.ceil(n_pairs / n_batches)  # All of a bucket's batches have one size.
            rows = np.resize(random.permutation(bucket.rows), n_slots)
            is_repeat = np.arange(n_slots) >= n_pairs
            for first in range(n_batches):
                self.plans.append(BatchPlan(bucket, rows[first::n_batches], is_repeat[first::n_batches]))
        random.shuffle(self.plans)

    def dataset(self) -> tf.data.Dataset:
        """With the lengths left open. Keras would take them for fixed whenever the first two batches agree."""

        def open_spec(array: np.ndarray) -> tf.TensorSpec:
            shape = (None, *array.shape[1:]) if _is_picture(array[0]) else (None, None)
            return tf.TensorSpec(shape, array.dtype)

        signature = tf.nest.map_structure(open_spec, self[0])
        dataset = tf.data.Dataset.from_generator(self.__iter__, output_signature=signature)
        return dataset.apply(tf.data.experimental.assert_cardinality(len(self)))

    def __iter__(self) -> Iterator[Batch]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, index: int) -> Batch:
        bucket, rows, is_repeat = self.plans[index]
        sources = stack_padded([self.pairs.sources[row] for row in rows], bucket.source_length)
        targets = stack_padded([self.pairs.targets[row] for row in rows], bucket.target_length)
        weights = (targets != PAD) & ~is_repeat[:, None]
        return (sources, decoder_inputs(targets)), targets, weights.astype("float32")


def _is_picture(source: np.ndarray) -> bool:
    return source.ndim > 1


def _buckets(pairs: Pairs, quantiles: Sequence[float]) -> list[Bucket]:
    """Groups the pairs by the length of their longer side."""
    source_lengths = np.array([0 if _is_picture(source) else len(source) for source in pairs.sources])
    target_lengths = np.array([len(target) for target in pairs.targets])
    lengths = np.maximum(source_lengths, target_lengths)
    bucket_of_pair = np.searchsorted(np.quantile(lengths, quantiles, method="higher"), lengths)
    buckets = []
    for number in np.unique(bucket_of_pair):
        rows = np.flatnonzero(bucket_of_pair == number)
        buckets.append(Bucket(rows, source_lengths[rows].max(), target_lengths[rows].max()))
    return buckets

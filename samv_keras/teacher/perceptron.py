"""Small neural networks as a member of the teacher. With many rows they learn features, which a fixed kernel cannot.

They are written in NumPy, since they train in less time than Keras takes to compile one. scikit-learn's have neither
dropout nor a falling learning rate, and need both.
"""

import math

import numpy as np
import scipy.special

from samv_keras.teacher.members import MAX_LEFT_OUT_ROWS, Features, Labels
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.threads import map_in_threads

UNITS = 256
BATCH_SIZE = 256
ROWS_SEEN = 160_000  # Before a fold is left out. Of more rows than that, each is seen once.
MAX_PASSES = 30
ROWS_PER_CHUNK = 2**15
LEARNING_RATE = 0.02
WARMUP_SHARE = 0.04
WEIGHT_DECAY = 0.1
DROPOUT = 0.25
INPUT_DROPOUT = 0.1
VIEW_DROPOUT = 0.1
ROWS_OF_MASKS = 4096
BETA_1, BETA_2 = 0.9, 0.99


class Perceptrons:
    """One network with one hidden layer for each fold of the rows. A new row's score is the mean of theirs."""

    def __init__(self, rows: ProjectedRows, labels: Labels, features: Features, rng: np.random.Generator) -> None:
        self._features = features
        folds, widths = labels.folds, [view.shape[1] for view in features(rows.take(slice(1)))]
        self._networks = [_Network(widths, len(labels.prior), generator) for generator in rng.spawn(folds.max() + 1)]
        chunks = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / ROWS_PER_CHUNK))
        passes = float(np.clip(ROWS_SEEN / len(rows), 1, MAX_PASSES))
        for number, chunk in enumerate(chunks):
            self._train(rows.take(chunk), labels.take(chunk), folds[chunk], passes, number, len(chunks))

        x = np.hstack(features(rows.take(slice(MAX_LEFT_OUT_ROWS))))
        self.left_out_scores = np.zeros((len(x), len(labels.prior), 1), "float32")
        for fold, network in enumerate(self._networks):
            is_held_out = folds[: len(x)] == fold
            self.left_out_scores[is_held_out, :, 0] = network.scores(x[is_held_out])

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        x = np.hstack(self._features(rows))
        return np.mean([network.scores(x) for network in self._networks], axis=0)[..., None]

    def _train(
        self, rows: ProjectedRows, labels: Labels, folds: np.ndarray, passes: float, number: int, n_chunks: int
    ) -> None:
        """Trains every network on one chunk of the rows. The features of all rows may not fit in memory."""
        x = np.hstack(self._features(rows))

        def train_one(fold: int) -> None:
            network, kept = self._networks[fold], np.flatnonzero(folds != fold)
            order = np.concatenate([network.rng.permutation(kept) for _ in range(math.ceil(passes))])
            n_steps = int(passes * len(kept) / BATCH_SIZE)
            for step in range(n_steps):
                batch = order[step * BATCH_SIZE : (step + 1) * BATCH_SIZE]
                progress = (number + (step + 0.5) / n_steps) / n_chunks
                network.step(x[batch], labels.take(batch), min(progress / WARMUP_SHARE, 1) * (1 - progress))

        map_in_threads(train_one, range(len(self._networks)))


class _Network:
    def __init__(self, widths: list[int], n_outputs: int, rng: np.random.Generator) -> None:
        self.rng = rng
        n_inputs = sum(widths)
        first_kernel = rng.standard_normal((n_inputs, UNITS), "float32") / math.sqrt(max(n_inputs, UNITS))
        shapes = [(UNITS,), (UNITS, n_outputs), (n_outputs,)]
        self.weights = [first_kernel, *(np.zeros(shape, "float32") for shape in shapes)]
        self._momentums, self._velocities = ([np.zeros_like(weight) for weight in self.weights] for _ in range(2))
        self._steps = 0
        # Drawing masks anew would take as long as the rest of a step, so each batch takes a random stretch of these.
        view_masks = np.repeat(self._masks(len(widths), VIEW_DROPOUT * (len(widths) > 1)), widths, axis=1)
        self._input_masks = self._masks(n_inputs, INPUT_DROPOUT) * view_masks
        self._hidden_masks = self._masks(UNITS, DROPOUT)

    def scores(self, x: np.ndarray) -> np.ndarray:
        first_kernel, first_bias, second_kernel, second_bias = self.weights
        return np.maximum(x @ first_kernel + first_bias, 0) @ second_kernel + second_bias

    def gradients(self, x: np.ndarray, hidden_masks: np.ndarray, labels: Labels) -> list[np.ndarray]:
        """Of the weighted mean loss: the cross-entropy, or half the squared error."""
        first_kernel, first_bias, second_kernel, second_bias = self.weights
        hidden = x @ first_kernel
        hidden += first_bias
        slopes = (hidden > 0).astype(x.dtype)
        slopes *= hidden_masks
        hidden *= slopes
        by_target = zip(labels.losses, labels.split_outputs(hidden @ second_kernel + second_bias), strict=True)
        # The targets of classes are centred, so their probabilities are too.
        predictions = [
            scipy.special.softmax(scores, axis=1) - 1 / scores.shape[1] if loss == "cross_entropy" else scores
            for loss, scores in by_target
        ]
        errors = np.nan_to_num(np.hstack(predictions) - np.hstack(labels.targets))  # Unknown labels add nothing.
        errors = (errors * labels.weights[:, None] / len(x)).astype(x.dtype)
        hidden_errors = errors @ second_kernel.T
        hidden_errors *= slopes
        return [x.T @ hidden_errors, hidden_errors.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]

    def step(self, x: np.ndarray, labels: Labels, rate_factor: float) -> None:
        """One step of AdamW, in place. The moments are decaying sums, which take fewer passes than means."""
        start = self.rng.integers(ROWS_OF_MASKS - len(x))
        stretch = slice(start, start + len(x))
        gradients = self.gradients(x * self._input_masks[stretch], self._hidden_masks[stretch], labels)
        self._steps += 1
        rate = LEARNING_RATE * rate_factor
        step_size = rate * math.sqrt(_sum_of_powers(BETA_2, self._steps)) / _sum_of_powers(BETA_1, self._steps)
        for weight, gradient, momentum, velocity in zip(
            self.weights, gradients, self._momentums, self._velocities, strict=True
        ):
            momentum *= BETA_1
            momentum += gradient
            velocity *= BETA_2
            velocity += np.square(gradient, out=gradient)
            velocity += 1e-16
            update = np.divide(momentum, np.sqrt(velocity, out=gradient), out=gradient)
            update *= step_size
            weight *= 1 - rate * WEIGHT_DECAY
            weight -= update

    def _masks(self, width: int, rate: float) -> np.ndarray:
        return (self.rng.random((ROWS_OF_MASKS, width), "float32") >= rate) / np.float32(1 - rate)


def _sum_of_powers(decay: float, count: int) -> float:
    return (1 - decay**count) / (1 - decay)

"""Kernel ridge regression in a metric that is learned from the labels, as a member of the teacher.

A fixed kernel gives every direction the weight of its variance, whether or not it says anything about the labels. Here
a first regression finds the directions along which its predictions change, and a second one is fitted with those
stretched. That is one step of a recursive feature machine (Radhakrishnan, Beaglehole, Pandit and Belkin, 2024).

The Laplace kernel's sharp peak follows local detail that a Nyström approximation loses, so the solutions are exact,
on a limited number of rows.
"""

import numpy as np
import scipy.linalg

from samv_keras.teacher.members import MAX_LEFT_OUT_ROWS, Features, Labels
from samv_keras.teacher.projected_rows import ProjectedRows, principal_axes
from samv_keras.threads import map_in_threads

MAX_ROWS = 5000
MAX_ROWS_FOR_METRIC = 2500
MIN_SHARE_OF_ROWS = 0.1
MAX_AXES = 512
MIN_AXIS_VARIANCE = 0.04  # Of the mean variance. Smaller axes take much of the time, and hardly change a distance.
SHRINKAGE = 0.7  # Whitening adds this share of the mean variance to each axis's, so that noise stays small.
STRETCH = 4.0  # The learned part of the metric, over the part that is alike in all directions.
RIDGE = 0.02
MIN_RIDGE = 0.003  # However heavy a row, its ridge must outweigh the rounding of a float32 kernel.
MIN_DISTANCE = 0.01  # In bandwidths. Nearer rows count as one point, where the kernel has no gradient.
PROBABILITY_SMOOTHING = 0.06
MIN_PROBABILITY = 0.02
ROWS_PER_BLOCK = 128


class LearnedKernelRidge:
    """Each fold of the rows is scored by a regression whose metric, too, was learned without it.

    New rows are scored by one regression on all folds, in the mean of those metrics.
    """

    def __init__(self, rows: ProjectedRows, labels: Labels, features: Features, rng: np.random.Generator) -> None:
        self._features = features
        self._labels = labels.take(slice(0))
        self._prior = labels.prior.astype("float32")
        self._needed_views = rows.present.all(axis=0)
        blocks = features(rows.take(slice(MAX_LEFT_OUT_ROWS)))
        whitening = whitening_matrix([block[:MAX_ROWS] for block in blocks])
        x = np.hstack(blocks) @ whitening
        folds, targets = labels.folds[: len(x)], labels.centred_targets[: len(x)].astype("float32")
        signs = rng.choice(np.array([-1, 1], "float32"), targets.shape)
        self.left_out_scores = np.zeros((*targets.shape, 1), "float32")

        def fit(index: np.ndarray, transform: np.ndarray | None = None) -> LaplaceRidge:
            inputs = x[index] if transform is None else x[index] @ transform
            return LaplaceRidge(inputs, targets[index], labels.weights[index])

        def score_fold(fold: int) -> np.ndarray:
            """Returns the summed outer products of the gradients, from which its metric was made."""
            kept, is_held_out = np.flatnonzero(folds[:MAX_ROWS] != fold), folds == fold
            first = kept[:MAX_ROWS_FOR_METRIC]
            gradients = fit(first).gradients(signs[first])
            outer_product = gradients.T @ gradients
            transform = stretching_matrix(outer_product)
            predictions = fit(kept, transform).predict(x[is_held_out] @ transform)
            self.left_out_scores[is_held_out, :, 0] = self._on_output_scale(predictions)
            return outer_product

        transform = stretching_matrix(np.mean(map_in_threads(score_fold, np.unique(folds)), axis=0))
        self._model = fit(np.arange(min(len(x), MAX_ROWS)), transform)
        self._transform = whitening @ transform

    @staticmethod
    def can_learn(labels: Labels) -> bool:
        """It must read a fair share of the rows, and those must not all be of one fold."""
        return MIN_SHARE_OF_ROWS * len(labels) <= MAX_ROWS and len(np.unique(labels.folds[:MAX_ROWS])) > 1

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        """They are NaN for a row that lacks a view which every training row had."""
        scores = np.full((len(rows), len(self._prior), 1), np.nan, "float32")
        if (is_known := rows.present[:, self._needed_views].all(axis=1)).any():
            x = np.hstack(self._features(rows))[is_known] @ self._transform
            scores[is_known, :, 0] = self._on_output_scale(self._model.predict(x))
        return scores

    def _on_output_scale(self, predictions: np.ndarray) -> np.ndarray:
        """A regression on classes estimates their probabilities, and the members are stacked as logits."""
        parts = self._labels.split_outputs(predictions)
        priors = self._labels.split_outputs(self._prior[None])
        for index, loss in enumerate(self._labels.losses):
            if loss == "cross_entropy":
                class_shares = priors[index] + 1 / priors[index].shape[1]  # The targets of classes are centred.
                parts[index] = smooth_logits(parts[index] + class_shares)
        return np.hstack(parts)


class LaplaceRidge:
    """Kernel ridge regression with exp(-|a - b| / h), where h is the root mean square distance between the rows."""

    def __init__(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._mean = x.mean(axis=0)
        self._bandwidth = float(np.sqrt(2 * x.var(axis=0).sum())) or 1.0
        self._landmarks = (x - self._mean) / self._bandwidth
        squared_norms = np.square(self._landmarks).sum(axis=1)
        self._distance_terms = np.column_stack([-2 * self._landmarks, np.ones_like(squared_norms), squared_norms])
        system = np.zeros((len(x), len(x)), "float32")
        for block in _blocks(len(x)):  # The factorisation reads only one triangle.
            system[block, : block.stop] = _laplace(self._distances(self._landmarks[block], block.stop))
        np.fill_diagonal(system, 1 + np.maximum(RIDGE / weights, MIN_RIDGE))
        factor = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        self._dual = scipy.linalg.cho_solve(factor, targets, check_finite=False)

    def predict(self, x: np.ndarray) -> np.ndarray:
        x = (x - self._mean) / self._bandwidth
        return np.concatenate(
            map_in_threads(lambda block: _laplace(self._distances(x[block])) @ self._dual, _blocks(len(x)))
        )

    def gradients(self, output_weights: np.ndarray) -> np.ndarray:
        """At each training row, the gradient of a weighted sum of the outputs, without that row's own term.

        With random signs as weights, their outer products have the same mean as those of all outputs' gradients.
        """
        gradients = np.empty_like(self._landmarks)
        for block in _blocks(len(gradients)):
            x = self._landmarks[block]
            distances = self._distances(x)
            distances[distances < MIN_DISTANCE] = np.inf
            pulls = np.exp(-distances) / distances * (output_weights[block] @ self._dual.T)
            gradients[block] = pulls @ self._landmarks - pulls.sum(axis=1, keepdims=True) * x
        return gradients / self._bandwidth

    def _distances(self, x: np.ndarray, n_landmarks: int | None = None) -> np.ndarray:
        """To the first landmarks, or to all. One product gives the three terms of -2 a.b + |a|^2 + |b|^2."""
        squared_norms = np.square(x).sum(axis=1)
        terms = np.column_stack([x, squared_norms, np.ones_like(squared_norms)])
        squares = terms @ self._distance_terms[:n_landmarks].T
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def whitening_matrix(blocks: list[np.ndarray]) -> np.ndarray:
    """(columns, axes). It gives each block of columns the same variance, and then partly whitens them together."""
    sizes = [np.sqrt(block.var(axis=0).sum()) for block in blocks]
    scales = np.repeat([1 / size if size > 1e-6 else 0 for size in sizes], [block.shape[1] for block in blocks])
    x = np.hstack(blocks) * scales.astype("float32")
    x -= x.mean(axis=0)
    axes = principal_axes(x, MAX_AXES)
    variances, mean_variance = (x @ axes).var(axis=0), x.var(axis=0).mean()
    whitening = scales[:, None] * axes / np.sqrt(variances + (SHRINKAGE * mean_variance or 1))
    return whitening[:, variances >= MIN_AXIS_VARIANCE * mean_variance].astype("float32")


def stretching_matrix(outer_product: np.ndarray) -> np.ndarray:
    """A square root of the metric: the identity, plus the square root of the gradients' summed outer products."""
    squared_slopes, directions = np.linalg.eigh(outer_product)
    slopes = np.sqrt(squared_slopes.clip(0))
    return directions * np.sqrt(1 + STRETCH * slopes / (slopes.mean() or 1))


def smooth_logits(probabilities: np.ndarray) -> np.ndarray:
    """Centred logarithms of estimates that may be below zero."""
    positive = PROBABILITY_SMOOTHING * np.logaddexp(0, probabilities / PROBABILITY_SMOOTHING)
    logits = np.log(positive + MIN_PROBABILITY)
    return logits - logits.mean(axis=1, keepdims=True)


def _laplace(distances: np.ndarray) -> np.ndarray:
    return np.exp(np.negative(distances, out=distances), out=distances)


def _blocks(n_rows: int) -> list[slice]:
    """Of rows whose kernel stays in the cache."""
    return [slice(start, start + ROWS_PER_BLOCK) for start in range(0, n_rows, ROWS_PER_BLOCK)]

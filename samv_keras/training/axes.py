"""Each scaled view along its principal axes. A wide view has far fewer of those than columns."""

import numpy as np
import scipy.linalg
from keras import ops

from samv_keras.layers.scaling import FORM_LENGTH, ViewScaling, length_column
from samv_keras.model.fitting.batches import round_up_rows
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.training.teacher import Points

MOST_AXES, MOST_AXES_IN_ALL = 1024, 4096  # For one form.
LEAST_VARIANCE = 1e-6  # Of the first axis's. Below it, float32 holds only noise.
BLOCK_CELLS = 2**22


class ViewAxes:
    """One view's axes for each of its forms. Its scaling layer gives the forms, and then their lengths."""

    def __init__(self, scaling: ViewScaling, raw: np.ndarray, most: int) -> None:
        self.scaling = scaling
        forms = self._forms(raw)
        self.bases = [_principal_axes(x, most) for x in forms]
        self.lengths = [float(np.sqrt(np.einsum("ij,ij", x, x) / max(len(x), 1))) or 1.0 for x in forms]
        self.length_columns = 2 * scaling.second
        self.used = sum(basis.shape[1] for basis in self.bases) + self.length_columns
        self.width = round_up_rows(self.used)  # So that folds share a compiled step.

    def project(self, raw: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each form, the coordinates and the squared length outside them."""
        found = []
        for x, basis, length in zip(self._forms(raw), self.bases, self.lengths, strict=True):
            along = x @ basis / length
            found.append((along, (np.einsum("ij,ij->i", x, x) / length**2 - np.square(along).sum(axis=1)).clip(0)))
        return found

    def student_input(self, points: Points, view: int) -> np.ndarray:
        parts = [FORM_LENGTH * points.coordinates[form][view] for form in range(len(self.bases))]
        for form in range(self.length_columns):
            length = self.lengths[form] * np.sqrt(points.squares(form, view))[:, None]
            parts.append(length_column(length))
        x = np.hstack([*parts, np.zeros((len(points), self.width - self.used), "float32")])
        x[~points.present[:, view]] = np.nan
        return x

    def to_student(self, kernel: np.ndarray) -> np.ndarray:
        """A first kernel (units, scaled columns) as the one that gives the same on the student's input."""
        *forms, lengths = np.split(kernel, np.cumsum([len(basis) for basis in self.bases]), axis=1)
        parts = (
            x @ basis * (length / FORM_LENGTH) for x, basis, length in zip(forms, self.bases, self.lengths, strict=True)
        )
        return np.hstack([*parts, lengths, np.zeros((len(kernel), self.width - self.used), "float32")])

    def from_student(self, kernel: np.ndarray) -> np.ndarray:
        *forms, lengths = np.split(kernel[:, : self.used], np.cumsum([basis.shape[1] for basis in self.bases]), axis=1)
        parts = (
            x @ basis.T * (FORM_LENGTH / length)
            for x, basis, length in zip(forms, self.bases, self.lengths, strict=True)
        )
        return np.hstack([*parts, lengths])

    def _forms(self, raw: np.ndarray) -> list[np.ndarray]:
        scaled = ops.convert_to_numpy(self.scaling(raw)[0])
        return np.split(scaled[:, :-2], [-raw.shape[1]], axis=1) if self.scaling.second else [scaled]


def fit_axes(model: SAMVModel, rows: Rows) -> dict[str, ViewAxes]:
    most, axes = min(MOST_AXES, max(1, MOST_AXES_IN_ALL // len(rows.views))), {}
    for name, view in rows.views.items():
        raw = view.dense(np.flatnonzero(view.present) if view.present.any() else slice(1))
        axes[name] = ViewAxes(model.scaling_of(name), raw, most)
    return axes


def as_points(axes: dict[str, ViewAxes], rows: Rows) -> Points:
    """A view with one form stands in both."""
    forms = max(len(own.bases) for own in axes.values())
    points = Points([], [], np.stack([view.present for view in rows.views.values()], axis=1))
    projected = []
    for name, view in rows.views.items():
        step = max(1, BLOCK_CELLS // view.width)
        projected.append([axes[name].project(view.dense(slice(at, at + step))) for at in range(0, len(view), step)])
    for form in range(forms):
        pairs = [zip(*(block[form % len(block)] for block in blocks), strict=True) for blocks in projected]
        along, outside = zip(*(map(np.concatenate, pair) for pair in pairs), strict=True)
        points.coordinates.append(list(along))
        # An absent view is as far from the others as a usual one, in a direction of its own.
        points.rest.append([np.where(has, rest, 1) for has, rest in zip(points.present.T, outside, strict=True)])
    return points


def _principal_axes(x: np.ndarray, most: int) -> np.ndarray:
    """(columns, axes), orthonormal but for columns of zeros, which make the count depend on the shape alone."""
    wide = x.shape[1] > len(x)
    values, vectors = scipy.linalg.eigh((x @ x.T if wide else x.T @ x).astype("float64"), driver="evd")
    values, vectors = values[::-1][:most], vectors[:, ::-1][:, :most]
    kept = values > LEAST_VARIANCE * max(values[0], 0)
    vectors = (vectors * kept / (np.sqrt(np.where(kept, values, 1)) if wide else 1)).astype("float32")
    return x.T @ vectors if wide else vectors

"""Each scaled view along its principal axes, for the teacher and the student.

A wide view has far fewer principal axes than columns, so both work much faster there.
"""

import numpy as np
from keras import ops

from samv_data.view import View
from samv_keras.layers.scaling import TYPICAL_NORM, ViewScaling, norm_feature
from samv_keras.model.fitting.batches import round_up_rows
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.teacher.projected_rows import ProjectedRows, principal_axes

MAX_AXES_PER_VIEW = 1024  # In each form.
MAX_AXES_IN_ALL = 4096
CELLS_PER_BLOCK = 2**22
N_NORM_COLUMNS = 2  # A scaling with a second form ends its output with the norm of each form.


class ViewProjection:
    """One view's principal axes, for each of the one or two forms that its scaling layer gives.

    Attributes:
        axes: For each form, (scaled columns, axes).
        rms_norms: For each form, the root mean square of the training rows' norms.
        width: Of the student's input. It is rounded up, so that folds share a compiled step.
    """

    def __init__(self, scaling: ViewScaling, raw_rows: np.ndarray, max_axes: int) -> None:
        self.scaling = scaling
        forms = self._scaled_forms(raw_rows)
        self.axes = [principal_axes(x, max_axes) for x in forms]
        self.rms_norms = [float(np.sqrt(np.einsum("ij,ij", x, x) / max(len(x), 1))) or 1.0 for x in forms]
        self._n_norms = N_NORM_COLUMNS if scaling.second else 0
        self._used_bins = np.flatnonzero(scaling.quantile_bins.factor.numpy() if scaling.bins else [])
        self._used_width = sum(axes.shape[1] for axes in self.axes) + self._n_norms + len(self._used_bins)
        self.width = round_up_rows(self._used_width)

    def project(self, view: View) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each form, the rows' coordinates and the squared norms of what lies outside the axes."""
        block_size = max(1, CELLS_PER_BLOCK // (view.width + self.scaling.n_bin_outputs))
        coordinates: list[list[np.ndarray]] = [[] for _ in self.axes]
        residuals: list[list[np.ndarray]] = [[] for _ in self.axes]
        for start in range(0, len(view), block_size):
            for form, x in enumerate(self._scaled_forms(view.dense(slice(start, start + block_size)))):
                block = x @ self.axes[form] / self.rms_norms[form]
                squared_norms = np.einsum("ij,ij->i", x, x) / self.rms_norms[form] ** 2
                coordinates[form].append(block)
                residuals[form].append((squared_norms - np.square(block).sum(axis=1)).clip(0))
        # An absent view is as far from the others as a usual one, in a direction of its own.
        return [
            (np.concatenate(coordinates[form]), np.where(view.present, np.concatenate(residuals[form]), 1))
            for form in range(len(self.axes))
        ]

    def student_input(self, rows: ProjectedRows, view: int) -> np.ndarray:
        """What the scaling layer would give, with coordinates in place of columns. An absent view is NaN."""
        parts = [TYPICAL_NORM * rows.coordinates[form][view] for form in range(len(self.axes))]
        if self.scaling.second:
            for form, rms_norm in enumerate(self.rms_norms):
                parts.append(norm_feature(rms_norm * np.sqrt(rows.squared_norms(form, view))[:, None]))
        if self.scaling.bins:
            parts.append(ops.convert_to_numpy(self.scaling.quantile_bins(rows.cells[view]))[:, self._used_bins])
        values = self._padded(parts)
        values[~rows.present[:, view]] = np.nan
        return values

    def kernel_to_student(self, kernel: np.ndarray) -> np.ndarray:
        """An encoder's first weight matrix (units, scaled columns), as one that acts alike on the student's input."""
        ends = np.cumsum([*(axes.shape[0] for axes in self.axes), self._n_norms])
        *forms, norm_columns, bin_columns = np.split(kernel, ends, axis=1)
        parts = [x @ self.axes[form] * (self.rms_norms[form] / TYPICAL_NORM) for form, x in enumerate(forms)]
        return self._padded([*parts, norm_columns, bin_columns[:, self._used_bins]])

    def kernel_from_student(self, kernel: np.ndarray) -> np.ndarray:
        """The way back. The result is zero in every direction outside the axes, where nothing was learned."""
        ends = np.cumsum([*(axes.shape[1] for axes in self.axes), self._n_norms])
        *forms, norm_columns, used_bin_columns = np.split(kernel[:, : self._used_width], ends, axis=1)
        parts = [x @ self.axes[form].T * (TYPICAL_NORM / self.rms_norms[form]) for form, x in enumerate(forms)]
        bin_columns = np.zeros((len(kernel), self.scaling.n_bin_outputs), kernel.dtype)
        bin_columns[:, self._used_bins] = used_bin_columns
        return np.hstack([*parts, norm_columns, bin_columns])

    def _padded(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.hstack([*parts, np.zeros((len(parts[0]), self.width - self._used_width), "float32")])

    def _scaled_forms(self, raw_rows: np.ndarray) -> list[np.ndarray]:
        scaled = ops.convert_to_numpy(self.scaling(raw_rows)[0])
        scaled = scaled[:, : scaled.shape[1] - self.scaling.n_bin_outputs]
        if not self.scaling.second:
            return [scaled]
        return np.split(scaled[:, :-N_NORM_COLUMNS], [-raw_rows.shape[1]], axis=1)


Projections = dict[str, ViewProjection]


def fit_projections(model: SAMVModel, rows: Rows, views: list[str]) -> Projections:
    max_axes = min(MAX_AXES_PER_VIEW, max(1, MAX_AXES_IN_ALL // len(views)))
    projections = {}
    for name in views:
        view = rows.views[name]
        raw_rows = view.dense(np.flatnonzero(view.present) if view.present.any() else slice(1))
        projections[name] = ViewProjection(model.scaling_of(name), raw_rows, max_axes)
    return projections


def project_rows(projections: Projections, rows: Rows) -> ProjectedRows:
    """Where some views have two forms, a view with only one has it twice."""
    by_view = [projection.project(rows.views[name]) for name, projection in projections.items()]
    n_forms = max(len(forms) for forms in by_view)
    by_form = [[forms[form % len(forms)] for forms in by_view] for form in range(n_forms)]
    return ProjectedRows(
        coordinates=[[coordinates for coordinates, _ in views] for views in by_form],
        residuals=[[residuals for _, residuals in views] for views in by_form],
        present=np.stack([rows.views[name].present for name in projections], axis=1),
        cells=[
            rows.views[name].dense() if projection.scaling.bins else np.zeros((len(rows), 0), "float32")
            for name, projection in projections.items()
        ],
    )

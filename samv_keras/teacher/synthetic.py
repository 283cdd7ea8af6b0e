"""Synthetic rows for the teacher to label, spread over the region where new samples fall."""

import numpy as np

from samv_keras.teacher.projected_rows import ProjectedRows

MAX_MIXUP_WEIGHT = 0.5
MAX_NOISE = 0.7  # In standard deviations of the rows.
SHARE_WITH_DROPPED_VIEWS = 0.25
RECONSTRUCTION_RIDGE = 0.01


def leave_one_out_rows(rows: ProjectedRows) -> ProjectedRows:
    """Each training row as the other training rows can reconstruct it.

    In a wide view the principal axes hold all of a training row, and little of a new one. This makes the two alike.
    """
    coordinates = [[_reconstruct_from_others(view) for view in form] for form in rows.coordinates]
    residuals = [
        [(rows.squared_norms(form, view) - np.square(x).sum(axis=1)).clip(0) for view, x in enumerate(views)]
        for form, views in enumerate(coordinates)
    ]
    return ProjectedRows(coordinates, residuals, rows.present)


def synthetic_rows(sources: ProjectedRows, count: int, rng: np.random.Generator) -> ProjectedRows:
    """Mixups of two source rows, plus noise that is drawn anew for each form and view. Some rows lose views."""
    first, second = rng.integers(len(sources), size=(2, count))
    present = _drop_views(sources.present[first], rng)
    second_weights = MAX_MIXUP_WEIGHT * rng.random((count, 1), "float32") * sources.present[second]
    coordinates: list[list[np.ndarray]] = [[] for _ in range(sources.n_forms)]
    residuals: list[list[np.ndarray]] = [[] for _ in range(sources.n_forms)]
    for form, view in np.ndindex(sources.n_forms, present.shape[1]):
        source, weight = sources.coordinates[form][view], second_weights[:, [view]]
        x = _noise(source[sources.present[:, view]], count, rng)
        x += (1 - weight) * source[first] + weight * source[second]
        x[~present[:, view]] = 0
        coordinates[form].append(x)
        residuals[form].append(np.where(present[:, view], sources.residuals[form][view][first], 1))
    return ProjectedRows(coordinates, residuals, present)


def _reconstruct_from_others(x: np.ndarray) -> np.ndarray:
    """Each row's ridge regression on the other rows. It has a closed form, since the axes are uncorrelated."""
    x = x.astype("float64")
    ridge = RECONSTRUCTION_RIDGE * (np.square(x).sum() / len(x) or 1)
    solved = x / (np.square(x).sum(axis=0) + ridge)
    leverage = (solved * x).sum(axis=1, keepdims=True)
    return (x - ridge * solved / (1 - leverage).clip(1e-9)).astype("float32")


def _noise(source: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Alike along every axis, with a strength that is drawn for each row."""
    variance = source.var(axis=0).mean() if len(source) else 0
    noise = rng.random((count, source.shape[1]), "float32") - 0.5  # Of variance 1/12, and quicker than a Gaussian.
    noise *= MAX_NOISE * float(np.sqrt(12 * variance)) * rng.random((count, 1), "float32")
    return noise


def _drop_views(present: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some of the rows lose each view with a chance of a half, though never all of them."""
    draws = rng.random(present.shape) * present
    survives = (draws > 0.5) | (draws == draws.max(axis=1, keepdims=True))
    keeps_all = rng.random((len(present), 1)) >= SHARE_WITH_DROPPED_VIEWS
    return present & (survives | keeps_all)

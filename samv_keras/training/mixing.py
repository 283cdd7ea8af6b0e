"""Made-up rows for the teacher to label, spread over where new samples fall."""

import numpy as np

from samv_keras.training.teacher import Points

MOST_BLEND = 0.5
MOST_NOISE = 0.7  # As a share of the rows' own spread.
INCOMPLETE_SHARE = 0.25
LEAVING_RIDGE = 0.01


def as_if_new(points: Points) -> Points:
    """Each training row less the part that no other row shares.

    In a wide view the axes hold all of a training row, and little of a new one. This makes the two alike.
    """
    coordinates, rest = [], []
    for form, views in enumerate(points.coordinates):
        coordinates.append([_shared_part(along) for along in views])
        outside = (points.squares(form, at) - np.square(x).sum(axis=1) for at, x in enumerate(coordinates[-1]))
        rest.append([squares.clip(0) for squares in outside])
    return Points(coordinates, rest, points.present)


def _shared_part(x: np.ndarray) -> np.ndarray:
    """Each row's ridge regression on the other rows, in closed form, since the axes are uncorrelated."""
    x = x.astype("float64")
    ridge = LEAVING_RIDGE * (np.square(x).sum() / len(x) or 1)
    solved = x / (np.square(x).sum(axis=0) + ridge)
    return (x - ridge * solved / (1 - (solved * x).sum(axis=1, keepdims=True)).clip(1e-9)).astype("float32")


def mixed_rows(points: Points, count: int, random: np.random.Generator) -> Points:
    """Blends of two rows, plus noise that is alike along every axis and apart for every form. Some lose views."""
    first, second = random.integers(len(points), size=(2, count))
    present = _with_views_dropped(points.present[first], random)
    blends = MOST_BLEND * random.random((count, 1), "float32") * points.present[second]
    mixed = Points([], [], present)
    for coordinates, rests in zip(points.coordinates, points.rest, strict=True):
        mixed.coordinates.append([])
        mixed.rest.append([np.where(has, rest[first], 1) for has, rest in zip(present.T, rests, strict=True)])
        for view, along in enumerate(coordinates):
            spread = along[points.present[:, view]].var(axis=0).mean() if points.present[:, view].any() else 0
            x = random.random((count, along.shape[1]), "float32") - 0.5  # Of variance 1/12, and quicker than normal.
            x *= MOST_NOISE * float(np.sqrt(12 * spread)) * random.random((count, 1), "float32")
            x += (1 - blends[:, [view]]) * along[first] + blends[:, [view]] * along[second]
            x[~present[:, view]] = 0
            mixed.coordinates[-1].append(x)
    return mixed


def _with_views_dropped(present: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Some rows lose each view by a coin's toss, though never all."""
    draws = random.random(present.shape) * present
    kept = (draws > 0.5) | (draws == draws.max(axis=1, keepdims=True))
    return present & (kept | (random.random((len(present), 1)) >= INCOMPLETE_SHARE))

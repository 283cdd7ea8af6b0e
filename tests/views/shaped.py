"""Small views of every kind. The class shows in each, and in a sequence only by the order of its steps."""

import numpy as np

import samv_keras as samv

WORDS = ["up", "down", "level"]


def make_shaped(rows=36, seed=0, absent=True):
    random, y = np.random.default_rng(seed), np.arange(rows) % 3
    ramps = [np.linspace(-1, 1, length) for length in random.integers(4, 12, rows)]
    slopes = np.array([[1, 0], [-1, 0], [0, 1]])
    views = {
        "motion": [
            50 + 5 * ramp[:, None] * slopes[code] + random.normal(size=(len(ramp), 2))
            for ramp, code in zip(ramps, y, strict=True)
        ],
        "words": [[*random.choice(["a", "the"], random.integers(4)).tolist(), WORDS[code]] for code in y],
        "photo": 100 * (np.arange(5)[:, None, None] == 2 * y[:, None, None, None])
        + random.normal(size=(rows, 5, 6, 2)),
        "table": random.normal(size=(rows, 3)) + np.eye(3)[y],
    }
    if absent:
        views["motion"][1] = views["words"][2] = None
        views["photo"][3] = np.nan
    return views, y


def shaped_data(**options):
    return samv.MultiViewData(*make_shaped(**options))

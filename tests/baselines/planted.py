"""Views whose factors are known."""

import numpy as np

WIDTHS = {"z": 12, "a": 18, "m": 15}


def planted(rows=60, seed=0, noise=0.0):
    """Views, classes, codes and bases. A class is the largest of three codes, and each basis has columns of its own."""
    random, y = np.random.default_rng(seed), np.arange(rows) % 3
    codes = np.eye(3)[y] * random.uniform(0.7, 1.3, (rows, 1))
    codes += random.uniform(0, 0.15, (rows, 3)) * (random.random((rows, 3)) < 0.5)
    bases = {}
    for name, width in WIDTHS.items():
        own = np.random.default_rng(width)
        shapes = own.uniform(0.5, 1.5, (3, width)) * (own.permutation(width) % 3 == np.arange(3)[:, None])
        bases[name] = width * shapes / shapes.sum(axis=1, keepdims=True)
    views = {name: codes @ own + noise * random.random((rows, own.shape[1])) for name, own in bases.items()}
    return {name: x.astype("float32") for name, x in views.items()}, y, codes, bases


def scattered(seed, rows=30):
    """Views with no structure, a third of whose cells are 0."""
    random = np.random.default_rng(seed)
    return [random.uniform(-0.5, 1, (rows, width)).clip(0) for width in (8, 12, 10)]

"""Views whose factors are known."""

import numpy as np

WIDTHS = {"z": 12, "a": 18, "m": 15}


def planted(rows=60, seed=0, noise=0.0):
    """Views, classes, codes and bases. A class is the largest of three codes, and each basis has columns of its own."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    codes = np.eye(3)[y] * random.uniform(0.7, 1.3, (rows, 1))
    codes += random.uniform(0, 0.15, (rows, 3)) * (random.random((rows, 3)) < 0.5)
    bases = {}
    for name, width in WIDTHS.items():
        bases_random = np.random.default_rng(width)  # The bases are the same for every seed.
        loadings = bases_random.uniform(0.5, 1.5, (3, width))
        loadings *= bases_random.permutation(width) % 3 == np.arange(3)[:, None]
        bases[name] = width * loadings / loadings.sum(axis=1, keepdims=True)
    views = {name: codes @ bases[name] + noise * random.random((rows, width)) for name, width in WIDTHS.items()}
    return {name: x.astype("float32") for name, x in views.items()}, y, codes, bases


def scattered(seed, rows=30):
    """Views with no structure, a third of whose cells are 0."""
    random = np.random.default_rng(seed)
    return [random.uniform(-0.5, 1, (rows, width)).clip(0) for width in (8, 12, 10)]

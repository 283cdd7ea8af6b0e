"""faulty_views.py SET: the test accuracy when one view is wrong in half of the rows, for several ways to fuse views."""

import sys
import warnings
from collections.abc import Callable

import keras
import numpy as np
from sklearn.metrics import roc_auc_score

import samv_keras as samv
from benchmarks.accuracy.cases import Samples, Views, read, split
from benchmarks.common import report

SEED = 1
MIN_TEST_ROWS = 1000
SPOILED_ROWS = 8000
SPOILED_EPOCHS = 8

# Takes a view's chosen rows, its training rows and a generator.
Fault = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
FAULTS: dict[str, Fault] = {
    "clean": lambda x, train, random: x,
    "absent": lambda x, train, random: x * np.nan,
    "swapped": lambda x, train, random: random.permutation(x),
    "noisy": lambda x, train, random: x + 3 * train.std(axis=0) * random.normal(size=x.shape),
    "shuffled": lambda x, train, random: random.permuted(x, axis=1),
    "zeros": lambda x, train, random: 0 * x,
    "units": lambda x, train, random: 10 * x,
}


def swapped_or_noisy(x: np.ndarray, train: np.ndarray, random: np.random.Generator) -> np.ndarray:
    noise = 4 * random.random((len(x), 1)) * train.std(axis=0) * random.standard_normal(x.shape, "float32")
    return np.where(random.random((len(x), 1)) < 0.5, random.permutation(x), x + noise)


def choose_wrong(samples: Samples, share: float, random: np.random.Generator) -> np.ndarray:
    """(rows, views): one view in this share of the rows."""
    n_rows, n_views = len(samples.y), len(samples.views)
    return np.eye(n_views, dtype=bool)[random.integers(n_views, size=n_rows)] & (random.random((n_rows, 1)) < share)


def spoiled(samples: Samples, is_wrong: np.ndarray, fault: Fault, train: Samples) -> Views:
    random, views = np.random.default_rng(SEED), {name: view.copy() for name, view in samples.views.items()}
    for (name, view), rows in zip(views.items(), is_wrong.T, strict=True):
        view[rows] = fault(view[rows], train.views[name], random)
    return views


def teach_spoiled_rows(model: samv.SAMVModel, train: Samples) -> None:
    """A third of the rows have a wrong view, and their target is the model's own answer without that view."""
    random = np.random.default_rng(SEED)
    rows = train.take(random.integers(len(train.y), size=SPOILED_ROWS))
    is_wrong = choose_wrong(rows, 1 / 3, random)
    scores = keras.Model(model.input, model.get_layer("head").output)
    targets = scores.predict(spoiled(rows, is_wrong, FAULTS["absent"], train), 512, verbose=0)
    batch_size = 128
    rate = keras.optimizers.schedules.CosineDecay(1e-3, SPOILED_EPOCHS * SPOILED_ROWS // batch_size)
    scores.compile(keras.optimizers.Adam(rate), "mse")
    scores.fit(spoiled(rows, is_wrong, swapped_or_noisy, train), targets, batch_size, SPOILED_EPOCHS, verbose=0)


def main(name: str) -> None:
    train, validation, test = split(read(name), SEED)
    test = test.take(np.tile(np.arange(len(test.y)), max(1, MIN_TEST_ROWS // len(test.y))))
    is_wrong = choose_wrong(test, 1 / 2, np.random.default_rng(SEED))
    cases = {kind: spoiled(test, is_wrong, fault, train) for kind, fault in FAULTS.items()}
    figures = {}

    def score(method: str, classifier: samv.SAMVClassifier) -> None:
        figures.update({f"{method} {kind}": 100 * classifier.score(views, test.y) for kind, views in cases.items()})

    default = samv.SAMVClassifier(random_state=SEED).fit(*train, validation_data=validation)
    score("trust", default)
    for kind in list(FAULTS)[2:]:
        figures[f"auroc {kind}"] = roc_auc_score(is_wrong.ravel(), -default.predict_trust(cases[kind]).ravel())
    for fusion in ("attention", "mean"):
        classifier = samv.SAMVClassifier(fusion=fusion, trust=False, dropout=0.0, random_state=SEED)
        score(fusion, classifier.fit(*train, validation_data=validation))
        teach_spoiled_rows(classifier.model_, train)
        score(f"{fusion}-taught", classifier)
    report(**figures)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(sys.argv[1])

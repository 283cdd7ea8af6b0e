"""The rival: tf-idf or standardising, then the best on validation rows of logistic regression, an SVM and a forest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from benchmarks.accuracy.cases import Part, Views

Features = Callable[[Views], Any]


def _features(train: Views, balanced: bool) -> Features:
    """Mean imputation, then either tf-idf with the views weighed alike, or raw counts with the columns so."""
    steps, sizes = {}, {}
    for name, x in train.items():
        known = x[~np.isnan(x).all(axis=1)]
        scale: list[Any] = [StandardScaler()]
        if known.min() >= 0 and np.count_nonzero(known) < known.size / 4:
            tfidf = [FunctionTransformer(np.log1p), TfidfTransformer(), FunctionTransformer(lambda x: x.toarray())]
            scale = tfidf if balanced else []
        steps[name] = make_pipeline(SimpleImputer(keep_empty_features=True), *scale).fit(known)
        sizes[name] = np.square(steps[name].transform(x)).sum(axis=1).mean()
    divisors = {name: np.sqrt(size * len(sizes) if balanced else sum(sizes.values())) for name, size in sizes.items()}
    return lambda views: np.hstack([steps[name].transform(x) / divisors[name] for name, x in views.items()])


def fit_pipeline(train: Part, validation: Part, seed: int) -> tuple[Features, Features]:
    """The best candidate's `predict`, and `predict_proba` of the logistic regression with the least log loss."""
    candidates, regressions = [], []
    for balanced in (True, False):
        features = _features(train[0], balanced)
        x, held = features(train[0]), features(validation[0])
        pca = PCA(svd_solver="full").fit(x)  # A rotation: the same regression, sooner on wide data.
        maps: list[tuple[Any, list[Any]]] = [
            (pca.transform, [LogisticRegression(C=c, max_iter=300) for c in (10, 100, 1000)])
        ]
        for gamma in (0.1, 0.5, 2):
            kernel = FunctionTransformer(rbf_kernel, kw_args={"Y": x, "gamma": gamma}).transform
            maps.append((kernel, [SVC(C=c, kernel="precomputed") for c in (10, 100)]))
        if balanced:
            maps.append((np.asarray, [RandomForestClassifier(200, random_state=seed, n_jobs=-1)]))
        for turn, models in maps:
            turned, turned_held = turn(x), turn(held)
            for model in models:
                candidates.append(
                    (model.fit(turned, train[1]).score(turned_held, validation[1]), features, turn, model)
                )
                if isinstance(model, LogisticRegression):
                    logs = model.predict_log_proba(turned_held)[np.arange(len(held)), validation[1]]
                    regressions.append((logs.mean(), features, turn, model))

    def best(found: list[Any], method: str) -> Features:
        _, features, turn, model = max(found, key=lambda item: item[0])
        return lambda views: getattr(model, method)(turn(features(views)))

    return best(candidates, "predict"), best(regressions, "predict_proba")

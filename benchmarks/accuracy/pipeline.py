"""The rival: tf-idf or standardising, then the best on validation rows of logistic regression, an SVM and a forest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from benchmarks.accuracy.cases import Samples, Views

Transform = Callable[[np.ndarray], np.ndarray]


class ViewConcatenator:
    """Imputes and scales each view, and sets them side by side in rows whose mean squared length is 1.

    With `balanced`, counts become tf-idf and every view has the same share of that length. Without it, counts stay
    raw and all columns are divided alike.
    """

    def __init__(self, train: Views, balanced: bool) -> None:
        self.scalers = {name: _fit_scaler(view, use_tfidf=balanced) for name, view in train.items()}
        squared_lengths = {
            name: np.square(self.scalers[name].transform(view)).sum(axis=1).mean() for name, view in train.items()
        }
        if balanced:
            self.divisors = {name: np.sqrt(length * len(train)) for name, length in squared_lengths.items()}
        else:
            self.divisors = dict.fromkeys(train, np.sqrt(sum(squared_lengths.values())))

    def transform(self, views: Views) -> np.ndarray:
        return np.hstack([self.scalers[name].transform(view) / self.divisors[name] for name, view in views.items()])


@dataclass(frozen=True)
class Candidate:
    """A fitted classifier, the two steps that lead to it, and its scores on the validation rows."""

    concatenator: ViewConcatenator
    transform: Transform
    classifier: BaseEstimator
    accuracy: float
    log_loss: float  # Infinite for all but a logistic regression, whose probabilities alone are used.

    def features(self, views: Views) -> np.ndarray:
        return self.transform(self.concatenator.transform(views))


class TunedPipeline:
    """Predicts with the most accurate candidate, and takes probabilities from the one with the least log loss."""

    def __init__(self, train: Samples, validation: Samples, seed: int) -> None:
        candidates = list(_fit_candidates(train, validation, seed))
        self.most_accurate = max(candidates, key=lambda candidate: candidate.accuracy)
        self.best_calibrated = min(candidates, key=lambda candidate: candidate.log_loss)

    def predict(self, views: Views) -> np.ndarray:
        return self.most_accurate.classifier.predict(self.most_accurate.features(views))

    def predict_proba(self, views: Views) -> np.ndarray:
        return self.best_calibrated.classifier.predict_proba(self.best_calibrated.features(views))


def _fit_scaler(view: np.ndarray, use_tfidf: bool) -> Pipeline:
    present_rows = view[~np.isnan(view).all(axis=1)]
    holds_counts = present_rows.min() >= 0 and np.count_nonzero(present_rows) < present_rows.size / 4
    steps = [SimpleImputer(keep_empty_features=True)]
    if not holds_counts:
        steps.append(StandardScaler())
    elif use_tfidf:
        steps += [FunctionTransformer(np.log1p), TfidfTransformer(), FunctionTransformer(lambda x: x.toarray())]
    return make_pipeline(*steps).fit(present_rows)


def _classifier_families(x: np.ndarray, balanced: bool, seed: int) -> Iterator[tuple[Transform, list[BaseEstimator]]]:
    """Each transform of the training rows `x`, with the classifiers that share it."""
    pca = PCA(svd_solver="full").fit(x)  # A rotation: the same regression, sooner on wide data.
    yield pca.transform, [LogisticRegression(C=c, max_iter=300) for c in (10, 100, 1000)]
    for gamma in (0.1, 0.5, 2):
        kernel = FunctionTransformer(rbf_kernel, kw_args={"Y": x, "gamma": gamma})
        yield kernel.transform, [SVC(C=c, kernel="precomputed") for c in (10, 100)]
    if balanced:  # A forest ignores the scale of a column, so it is tried once.
        yield np.asarray, [RandomForestClassifier(200, random_state=seed, n_jobs=-1)]


def _fit_candidates(train: Samples, validation: Samples, seed: int) -> Iterator[Candidate]:
    for balanced in (True, False):
        concatenator = ViewConcatenator(train.views, balanced)
        train_x = concatenator.transform(train.views)
        validation_x = concatenator.transform(validation.views)
        for transform, classifiers in _classifier_families(train_x, balanced, seed):
            train_features = transform(train_x)
            validation_features = transform(validation_x)
            for classifier in classifiers:
                classifier.fit(train_features, train.y)
                accuracy = classifier.score(validation_features, validation.y)
                log_loss = np.inf
                if isinstance(classifier, LogisticRegression):
                    log_probabilities = classifier.predict_log_proba(validation_features)
                    log_loss = -log_probabilities[np.arange(len(validation.y)), validation.y].mean()
                yield Candidate(concatenator, transform, classifier, accuracy, log_loss)

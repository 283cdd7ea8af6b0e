"""One fit of each kind of candidate, on one split."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import keras
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import samv_keras as samv
from benchmarks.accuracy.cases import Samples
from benchmarks.accuracy.pipeline import TunedPipeline
from benchmarks.common import dense
from benchmarks.reproduction.plan import Candidate

UNSUPERVISED = {"mvnmf": samv.baselines.MVNMF, "multinmf": samv.baselines.MultiNMF, "mvcc": samv.baselines.MVCC}


class Split(NamedTuple):
    train: samv.MultiViewData
    validation: samv.MultiViewData
    test: samv.MultiViewData


@dataclass(frozen=True)
class FitResult:
    """The predictions are class codes. Only a network has a history, and only attention a hop overlap."""

    validation_predictions: list[int]
    test_predictions: list[int]
    history: list[dict[str, float]] = field(default_factory=list)
    hop_overlap: float | None = None


def fit(candidate: Candidate, split: Split, seed: int, mvcc_embeddings: dict[str, np.ndarray]) -> FitResult:
    """`mvcc_embeddings` is a cache that all the splits of one set share."""
    if candidate.kind == "network":
        return _fit_network(candidate, split, seed)
    if candidate.kind == "pipeline":
        return _fit_pipeline(split, seed)
    if candidate.kind == "after_dics":
        return _fit_after_dics(candidate, split, seed)
    if candidate.kind == "mvcc":
        return _nearest_neighbours(_shared_embedding(candidate, split, mvcc_embeddings), split)
    return _nearest_neighbours(_embedding(candidate, _stacked_views(split), split, seed), split)


def _fit_network(candidate: Candidate, split: Split, seed: int) -> FitResult:
    keras.backend.clear_session()  # Memory would otherwise grow with each of the hundreds of models.
    classifier = samv.SAMVClassifier(random_state=seed).set_params(**candidate.settings)
    classifier.fit(split.train, validation_data=split.validation)
    has_hops = classifier.model_.config.fusion == "attention"
    return FitResult(
        validation_predictions=classifier.predict_proba(split.validation).argmax(axis=1).tolist(),
        test_predictions=classifier.predict_proba(split.test).argmax(axis=1).tolist(),
        history=[{name: float(value) for name, value in logs.items()} for logs in classifier.history_],
        hop_overlap=samv.explain(classifier.model_, split.test).hop_overlap if has_hops else None,
    )


def _fit_pipeline(split: Split, seed: int) -> FitResult:
    train, validation, test = (Samples(dense(part), np.asarray(part.y)) for part in split)
    pipeline = TunedPipeline(train, validation, seed)
    return FitResult(pipeline.predict(validation.views).tolist(), pipeline.predict(test.views).tolist())


def _fit_after_dics(candidate: Candidate, split: Split, seed: int) -> FitResult:
    method = samv.baselines.AfterDICS(random_state=seed).set_params(**candidate.settings)
    method.fit(split.train.views, split.train.y)
    return FitResult(method.predict(split.validation.views).tolist(), method.predict(split.test.views).tolist())


def _stacked_views(split: Split) -> list[np.ndarray]:
    """Each view with the training, validation and test rows, in that order."""
    parts = [dense(part) for part in split]
    return [np.vstack([part[name] for part in parts]) for name in parts[0]]


def _embedding(candidate: Candidate, views: Sequence[np.ndarray], split: Split, seed: int) -> np.ndarray:
    """As their authors do, the unsupervised methods factorise all rows together. They are given no label."""
    n_classes = len(np.unique(np.asarray(split.train.y)))
    method = UNSUPERVISED[candidate.kind](n_components=n_classes, random_state=seed)
    return method.set_params(**candidate.settings).fit(views).embedding_


def _shared_embedding(candidate: Candidate, split: Split, cache: dict[str, np.ndarray]) -> np.ndarray:
    """All runs split one embedding. MVCC's is the best of five starts already, and its grid has 25 settings."""
    ids = np.concatenate([part.ids for part in split])
    # One order of the samples for every split. It is shuffled, since files are often sorted by class.
    order = ids.argsort()[np.random.default_rng(0).permutation(len(ids))]
    key = repr(candidate)
    if key not in cache:
        cache[key] = _embedding(candidate, [view[order] for view in _stacked_views(split)], split, seed=0)
    return cache[key][order.argsort()]


def _nearest_neighbours(embedding: np.ndarray, split: Split) -> FitResult:
    """Gives each row the class of the nearest training row. `embedding` has the rows of `_stacked_views`."""
    train, validation, test = np.split(embedding, [len(split.train), len(split.train) + len(split.validation)])
    classifier = KNeighborsClassifier(n_neighbors=1).fit(train, split.train.y)
    return FitResult(classifier.predict(validation).tolist(), classifier.predict(test).tolist())

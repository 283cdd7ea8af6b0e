"""Single fits, each kept in a file, so that a kill costs one of them and jobs share those that they have in common."""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import samv_keras as samv
from benchmarks.accuracy.pipeline import fit_pipeline
from benchmarks.common import dense
from benchmarks.reproduction.plan import Fit
from samv_data.dataset import digest
from samv_data.files import write_atomically
from samv_keras.baselines.grids import GRIDS
from samv_keras.evaluation.cross_validation import fit_fold
from samv_keras.evaluation.importance import hop_overlap
from samv_keras.evaluation.methods import Method, Parts
from samv_keras.model.inference import predict_rows
from samv_keras.model.rows import input_rows
from samv_keras.training.predictions import Predictions, as_json

Found = dict[str, Any]  # The probabilities of the "validation" and "test" rows, and whatever else a fit measures.


@dataclass(frozen=True)
class Fits:
    """Those of one set. `shared` keeps the work that several have in common: a pre-training, or MVCC's embedding."""

    folder: Path
    shared: dict[str, Any] = field(default_factory=dict)

    def method(self, name: str, candidates: list[Fit]) -> Method:
        return Method(_hash([asdict(fit) for fit in candidates]), partial(self._best, name, candidates))

    def stored(self, fit: Fit, seed: int) -> Found | None:
        path = self._path(fit, seed)
        return json.loads(path.read_text()) if path.exists() else None

    def _best(self, name: str, candidates: list[Fit], parts: Parts, options: Mapping[str, Any]) -> Predictions:
        """The most accurate on the validation rows. Of equals, the first."""
        seed, count = options["seed"], len(candidates)
        titles = (f"{name}, seed {seed}, setting {at + 1} of {count}" for at in range(count))
        found = [self._found(fit, parts, seed, title) for fit, title in zip(candidates, titles, strict=True)]
        best = max(found, key=lambda one: np.sum(np.argmax(one["validation"], axis=1) == parts[1].y))
        answers = np.array(best["test"])
        return Predictions(parts[0].task, np.asarray(parts[2].y), answers, answers.argmax(axis=1))

    def _found(self, fit: Fit, parts: Parts, seed: int, title: str) -> Found:
        rows, found = _hash([digest(part) for part in parts]), self.stored(fit, seed)
        if found is None or found["rows"] != rows:
            start = time.perf_counter()
            by_kind: dict[str, Callable[[Fit, Parts, int], Found]] = {
                "network": partial(_network, memory=self.shared.setdefault(f"{rows}-{seed}", {})),
                "pipeline": _pipeline,
                "mvcc": partial(_factorised_once, embeddings=self.shared),
            }
            work = by_kind.get(fit.kind, _factorisation)
            found = as_json({**asdict(fit), "seed": seed, "rows": rows, **work(fit, parts, seed)})
            found["seconds"] = time.perf_counter() - start
            write_atomically(self._path(fit, seed), json.dumps(found))
            print(f"    {title}: {found['seconds']:.1f} s", file=sys.stderr, flush=True)
        return found

    def _path(self, fit: Fit, seed: int) -> Path:
        return self.folder / f"{fit.kind}-{_hash(fit.settings)}-{seed}.json"


def _hash(item: Any) -> str:
    return hashlib.sha256(json.dumps(item, sort_keys=True).encode()).hexdigest()[:16]


def _network(fit: Fit, parts: Parts, seed: int, memory: dict[str, Any]) -> Found:
    model, history, _ = fit_fold(parts[0], parts[1], fit.settings | {"seed": seed}, memory)
    validation, test = (input_rows(model.schema, part) for part in parts[1:])
    found = {"validation": predict_rows(model, validation), "test": predict_rows(model, test), "history": history}
    if fit.settings["fusion"] == "attention":
        found["hop_overlap"] = hop_overlap(predict_rows(model.network.until(model.network.attention), test))
    return found


def _pipeline(_: Fit, parts: Parts, seed: int) -> Found:
    train, validation = ((dense(part), np.asarray(part.y)) for part in parts[:2])
    predict = fit_pipeline(train, validation, seed)[0]
    return _certain([predict(dense(part)) for part in parts[1:]], parts)


def _factorisation(fit: Fit, parts: Parts, seed: int) -> Found:
    if fit.kind == "after_dics":
        method = samv.baselines.AfterDICS(random_state=seed, **fit.settings).fit(parts[0].views, parts[0].y)
        return _certain([method.predict(part.views) for part in parts[1:]], parts)
    return _nearest(_embedding(fit, parts, seed, slice(None)), parts)


def _factorised_once(fit: Fit, parts: Parts, _: int, embeddings: dict[str, Any]) -> Found:
    """All runs split one embedding. MVCC's is the best of five starts already, and its grid has 25 settings."""
    ids, key = np.concatenate([part.ids for part in parts]), _hash(asdict(fit))
    order = ids.argsort()[np.random.default_rng(0).permutation(len(ids))]  # Files are often sorted by class.
    if key not in embeddings:
        embeddings[key] = _embedding(fit, parts, 0, order)
    return _nearest(embeddings[key][order.argsort()], parts)


def _embedding(fit: Fit, parts: Parts, seed: int, order: np.ndarray | slice) -> np.ndarray:
    """As their authors do, the unsupervised methods factorise all rows together. They are given no label."""
    views = [np.vstack(own)[order] for own in zip(*(dense(part).values() for part in parts), strict=True)]
    rank = len(np.unique(np.asarray(parts[0].y)))
    return GRIDS[fit.kind][0](n_components=rank, random_state=seed, **fit.settings).fit(views).embedding_


def _nearest(embedding: np.ndarray, parts: Parts) -> Found:
    train, *rest = np.split(embedding, np.cumsum([len(part) for part in parts[:2]]))
    return _certain([KNeighborsClassifier(1).fit(train, parts[0].y).predict(rows) for rows in rest], parts)


def _certain(codes: list[np.ndarray], parts: Parts) -> Found:
    one_hot = np.eye(len(parts[0].classes), dtype=int)
    return {"validation": one_hot[codes[0]], "test": one_hot[codes[1]]}

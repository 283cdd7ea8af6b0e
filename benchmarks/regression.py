"""python -m benchmarks.regression diabetes|mfeat: test RMSE over ten splits, beside a tuned scikit-learn pipeline."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import samv_keras as samv
from benchmarks.common import dense, report

SPLITS = 10


def read(name: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The views, and the targets as columns. Those of mfeat are standardised, so that each counts alike."""
    if name == "diabetes":
        x, y = load_diabetes(return_X_y=True, scaled=False)
        return {"person": x[:, :4], "blood": x[:, 4:]}, y[:, None]
    views = dense(samv.load_views(Path(os.environ["SAMV_DATA"], "layouts", "mfeat_csv")))
    return views, StandardScaler().fit_transform(views.pop("mfeat-mor"))


def rmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(y - predicted.reshape(y.shape)))))


def pipeline(x: np.ndarray, y: np.ndarray, train: np.ndarray, validation: np.ndarray, seed: int) -> np.ndarray:
    """Every row's prediction by whichever ridge, SVR or forest is best on the validation rows."""
    x, scaler = StandardScaler().fit(x[train]).transform(x), StandardScaler().fit(y[train])
    machines = [SVR(C=c, gamma=gamma / x.shape[1]) for c in (0.3, 1, 10) for gamma in (0.3, 1)]
    candidates: list[Any] = [Ridge(alpha) for alpha in (0.1, 1, 10, 100, 1000)]
    candidates += machines if y.shape[1] == 1 else map(MultiOutputRegressor, machines)
    candidates.append(RandomForestRegressor(200, max_features=1 / 3, random_state=seed, n_jobs=-1))
    fitted = (model.fit(x[train], scaler.transform(y[train]).squeeze()) for model in candidates)
    found = [scaler.inverse_transform(model.predict(x).reshape(y.shape)) for model in fitted]
    return min(found, key=lambda predicted: rmse(y[validation], predicted[validation]))


if __name__ == "__main__":
    (views, y), errors = read(sys.argv[1]), []
    data = samv.MultiViewData(views, y, task="regression")
    for seed in range(SPLITS):
        train, validation, test = data.split(seed=seed)
        ours = samv.SAMVRegressor(random_state=seed).fit(train, validation_data=validation).predict(test)
        theirs = pipeline(np.hstack(list(views.values())), y, train.ids, validation.ids, seed)[test.ids]
        errors.append([rmse(y[test.ids], predicted) for predicted in (ours, theirs, 0 * theirs + y[train.ids].mean(0))])
        print(seed, errors[-1], file=sys.stderr, flush=True)
    report(**dict(zip(("defaults", "pipeline", "mean"), np.mean(errors, axis=0), strict=True)))

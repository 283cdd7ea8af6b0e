"""regression.py diabetes|mfeat: test RMSE over ten splits, beside a tuned scikit-learn pipeline and the mean."""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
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
    targets = views.pop("mfeat-mor")
    return views, StandardScaler().fit_transform(targets)


def rmse(y: np.ndarray, predictions: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(y - predictions.reshape(y.shape)))))


def candidates(n_features: int, n_targets: int, seed: int) -> list[BaseEstimator]:
    ridges = [Ridge(alpha) for alpha in (0.1, 1, 10, 100, 1000)]
    svrs = [SVR(C=c, gamma=gamma / n_features) for c in (0.3, 1, 10) for gamma in (0.3, 1)]
    if n_targets > 1:
        svrs = [MultiOutputRegressor(svr) for svr in svrs]
    forest = RandomForestRegressor(200, max_features=1 / 3, random_state=seed, n_jobs=-1)
    return [*ridges, *svrs, forest]


def pipeline_predictions(
    x: np.ndarray, y: np.ndarray, train_rows: np.ndarray, validation_rows: np.ndarray, seed: int
) -> np.ndarray:
    """Every row's prediction by the candidate that is best on the validation rows."""
    scaled_x = StandardScaler().fit(x[train_rows]).transform(x)
    target_scaler = StandardScaler()
    scaled_train_y = target_scaler.fit_transform(y[train_rows]).squeeze()
    by_candidate = []
    for model in candidates(x.shape[1], y.shape[1], seed):
        model.fit(scaled_x[train_rows], scaled_train_y)
        by_candidate.append(target_scaler.inverse_transform(model.predict(scaled_x).reshape(y.shape)))
    return min(by_candidate, key=lambda predictions: rmse(y[validation_rows], predictions[validation_rows]))


def errors_on_split(views: dict[str, np.ndarray], y: np.ndarray, seed: int) -> dict[str, float]:
    # With no ids given, a part's ids are its row numbers.
    train, validation, test = samv.MultiViewData(views, y, task="regression").split(seed=seed)
    regressor = samv.SAMVRegressor(random_state=seed).fit(train, validation_data=validation)
    all_columns = np.hstack(list(views.values()))
    predictions = {
        "defaults": regressor.predict(test),
        "pipeline": pipeline_predictions(all_columns, y, train.ids, validation.ids, seed)[test.ids],
        "mean": np.tile(y[train.ids].mean(axis=0), (len(test), 1)),
    }
    return {method: rmse(y[test.ids], values) for method, values in predictions.items()}


def main(name: str) -> None:
    views, y = read(name)
    errors = []
    for seed in range(SPLITS):
        errors.append(errors_on_split(views, y, seed))
        print(seed, errors[-1], file=sys.stderr, flush=True)
    report(**{method: float(np.mean([split[method] for split in errors])) for method in errors[0]})


if __name__ == "__main__":
    main(sys.argv[1])

"""cohorts.py adapting|SET: balanced accuracy on an outside cohort, or on test rows that lack 70% of their columns."""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import samv_keras as samv
from benchmarks.accuracy import cases
from benchmarks.common import report

DRAWS = 10
KEPT_SHARE = 0.3


def adapting(folder: Path) -> dict[str, float]:
    """Trains on VDX. The scaling is adapted to some samples of NKI, and all of NKI is scored."""
    cohorts = Path(os.environ["SAMV_DATA"], "cohorts")
    run = samv.train(cohorts / "vdx", folder / "run")
    cohort, random = run.read(cohorts / "nki", impute_missing=True), np.random.default_rng(0)
    y = np.asarray(cohort.y)

    def score(rows: np.ndarray) -> float:
        probabilities = np.asarray(run.model.adapted_to(cohort[rows])(cohort.views))
        return balanced_accuracy_score(y, probabilities.argmax(axis=1))

    def mixed(positives: int, negatives: int) -> np.ndarray:
        counts = enumerate((negatives, positives))
        return np.concatenate([random.choice(np.flatnonzero(y == code), count, False) for code, count in counts])

    figures = {f"adapt_{adapt}": run.evaluate(cohort, adapt=adapt)["balanced_accuracy"] for adapt in (False, True)}
    for count in (5, 10, 30):
        figures[f"rows_{count}"] = np.mean([score(random.choice(len(y), count, False)) for _ in range(DRAWS)])
    for positives in (0, 6, 17, 27, 30):
        figures[f"positives_{positives}_of_30"] = np.mean(
            [score(mixed(positives, 30 - positives)) for _ in range(DRAWS)]
        )
    return figures


def lacking(name: str, folder: Path) -> dict[str, float]:
    samples, random = cases.read(name), np.random.default_rng(0)
    views = {view: pd.DataFrame(values).add_prefix(f"{view}_") for view, values in samples.views.items()}
    kept = {view: table.sample(frac=KEPT_SHARE, axis=1, random_state=random) for view, table in views.items()}
    run = samv.train(samv.MultiViewData(views, samples.y), folder / "run")
    retrained = samv.train(samv.MultiViewData(kept, samples.y), folder / "retrained")

    is_test = (pd.read_csv(run.path / "split.csv")["part"] == "test").to_numpy()
    (folder / "cohort").mkdir()
    for view, table in kept.items():
        table[is_test].to_csv(folder / "cohort" / f"{view}.csv", index=False)
    cohort, y = run.read(folder / "cohort", impute_missing=True), samples.y[is_test]
    return {
        "all_columns": run.metrics["test"]["balanced_accuracy"],
        "means": balanced_accuracy_score(y, np.asarray(run.model(cohort.views)).argmax(axis=1)),
        "estimated": balanced_accuracy_score(y, run.predict(cohort)["prediction"]),
        "retrained": retrained.metrics["test"]["balanced_accuracy"],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        report(**(adapting(Path(scratch)) if sys.argv[1] == "adapting" else lacking(sys.argv[1], Path(scratch))))

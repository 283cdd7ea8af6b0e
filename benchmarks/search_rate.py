"""Trials a minute of `samv.tune`, beside stock KerasTuner over the same network in plain Keras."""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import samv_keras as samv
from benchmarks.common import SETS, dense, load, report
from benchmarks.speed import plain_keras
from samv_keras.model.schedules import make_optimizer

TRIALS, FOLDS, EPOCHS = 12, 3, 10
SHAPE = {"decay_epochs": 100, "decay_rate": 0.5, "warmup_epochs": 5, "plateau_epochs": 10}


class Plain(keras_tuner.HyperModel):
    """Runs the values that our search drew, so that neither side is luckier with its batch sizes."""

    def __init__(self, data: samv.MultiViewData, units: tuple[int, ...], trials: pd.DataFrame) -> None:
        super().__init__()
        self.x, self.y, self.units, self.trials = dense(data), np.asarray(data.y), units, trials

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        values = self.trials.loc[hp.Choice("trial", list(range(len(self.trials))))]
        return plain_keras(self.x, self.units, int(self.y.max()) + 1, int(values["attention_units"]))

    def fit(self, hp: keras_tuner.HyperParameters, model: keras.Model, **_: Any) -> float:
        values, scores = self.trials.loc[hp["trial"]].dropna(), []
        shape = {name: values.get(name, default) for name, default in SHAPE.items()}
        share = make_optimizer(values["schedule"], 1.0, **shape).share
        for fold, rows in enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(self.y, self.y)):
            model = self.build(hp) if fold else model
            model.optimizer.learning_rate = values["learning_rate"]
            schedule = (
                keras.callbacks.ReduceLROnPlateau(factor=shape["decay_rate"], patience=shape["plateau_epochs"])
                if values["schedule"] == "plateau"
                else keras.callbacks.LearningRateScheduler(lambda epoch: float(values["learning_rate"] * share(epoch)))
            )
            train, held = (({name: x[part] for name, x in self.x.items()}, self.y[part]) for part in rows)
            batch_size = int(values["batch_size"])
            history = model.fit(*train, batch_size, EPOCHS, verbose=0, callbacks=[schedule], validation_data=held)
            scores.append(max(history.history["val_accuracy"]))
        return float(np.mean(scores))


def main(name: str, folder: Path) -> None:
    data, (_, _, units, batch_size), ends = load(name), SETS[name], {}
    options: dict[str, Any] = {"encoder_units": units, "batch_size": batch_size, "epochs": EPOCHS, "pretrain_epochs": 0}
    space = {"batch_size": [batch_size // 2, batch_size, 2 * batch_size, 4 * batch_size]}

    def clock(stage: str, done: int, *_: Any) -> None:
        ends[stage.split()[0], done] = time.perf_counter()

    start = time.perf_counter()
    samv.tune(data, folder / "ours", "paper", trials=TRIALS, folds=FOLDS, space=space, progress=clock, **options)
    ours = ends["Searching", TRIALS] - start
    searched = data[(pd.read_csv(folder / "ours" / "split.csv")["part"] != "test").to_numpy()]
    start = time.perf_counter()
    tuner = keras_tuner.GridSearch(
        Plain(searched, units, pd.read_csv(folder / "ours" / "trials.csv")), directory=folder
    )
    tuner.search(verbose=0)
    stock = time.perf_counter() - start
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * TRIALS
    report(ours_a_minute=60 * TRIALS / ours, stock_a_minute=60 * TRIALS / stock, ratio=stock / ours)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))

"""What a task provides, in the order in which data, model, recipe and report need it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from samv_data.errors import unknown_name
from samv_keras.tasks.outputs import Calibration, Output


@dataclass(frozen=True)
class Metric:
    """`compute(y, answers, decided)` is NaN where the rows do not define it."""

    title: str
    compute: Callable[[np.ndarray, np.ndarray, np.ndarray], float]
    bounds: tuple[float, float] = (0, 1)
    sign: int = 1  # -1 where lower is better.
    ranks: bool = False  # It sets rows against each other, which holds only among one model's answers.


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """`y` is the data's own form of the labels. The model gives `answers`, and what they come to is `decided`.

    Attributes:
        names: One for each output: the classes, or the targets.
        doubt: Why the labels may be another task's. They can then be scored, but not split or trained on.
    """

    names: np.ndarray
    doubt: str | None = None

    name: ClassVar[str]
    key: ClassVar[str]  # What the names are called, in a stored schema too.
    metrics: ClassVar[dict[str, Metric]]  # The first is the default.
    keras_metrics: ClassVar[tuple[str, ...]]
    plots: ClassVar[tuple[str, ...]]

    @property
    def outputs(self) -> int:
        return len(self.names)

    def to_dict(self) -> dict[str, Any]:
        return {self.key: self.names.tolist()}

    def names_of(self, key: str) -> np.ndarray:
        """The "classes" or the "targets". A task has none of the other kind."""
        return self.names if key == self.key else self.names[:0]

    def metric(self, name: str | None) -> str:
        if name is not None and name not in self.metrics:
            raise unknown_name(f"metric for {self.name}", name, self.metrics)
        return name or next(iter(self.metrics))

    @classmethod
    @abstractmethod
    def read(cls, columns: Mapping[Any, np.ndarray], asked: bool) -> tuple["Task", np.ndarray]:
        """The task and its `y`. Unless it was `asked` for, it may be in doubt."""

    @abstractmethod
    def known(self, y: np.ndarray) -> np.ndarray:
        """Which rows have a label."""

    @abstractmethod
    def labels(self, y: np.ndarray) -> pd.DataFrame:
        """`y` as the user gave it."""

    @abstractmethod
    def adopt(self, other: "Task", y: np.ndarray, strict: bool = True) -> np.ndarray:
        """Another task's `y` as this one's. A label that it lacks is an error if `strict`, and else no label."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """What a split keeps in proportion: codes, and what they point into."""

    @abstractmethod
    def describe(self, y: np.ndarray) -> dict[str, Any]:
        """For `samv inspect`, from labelled rows."""

    @abstractmethod
    def check_learnable(self, y: np.ndarray) -> None:
        """Refuses training rows with nothing to learn."""

    @abstractmethod
    def check_options(self, class_weight: Any, threshold: Any) -> None:
        """Refuses options that do not apply."""

    @abstractmethod
    def output_layer(self) -> Output: ...

    @abstractmethod
    def loss(self) -> Any:
        """What `compile` takes."""

    @abstractmethod
    def bare(self, y: np.ndarray, loss: Any) -> np.ndarray:
        """A `y` that was passed beside the views, checked."""

    @abstractmethod
    def class_weights(self, class_weight: Any, y: np.ndarray) -> np.ndarray:
        """One weight a sample."""

    @abstractmethod
    def column_scores(self, x: Any, y: np.ndarray) -> np.ndarray:
        """How much each column alone says about `y`."""

    @abstractmethod
    def teacher_targets(self, y: np.ndarray, training: np.ndarray) -> np.ndarray:
        """(samples, outputs) for the teacher's least squares, on a scale that the `training` labels set."""

    @abstractmethod
    def mixture(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weights (outputs, members) of the teacher's scores (samples, outputs, members). The last is constant."""

    def temperature(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Calibration:
        """What makes the answers for these held-out scores honest."""
        return {}

    def threshold(self, answers: np.ndarray, y: np.ndarray, metric: str, threshold: Any) -> Calibration:
        """What makes the decisions for these held-out answers best."""
        return {}

    @abstractmethod
    def decide(self, answers: np.ndarray, calibration: Calibration) -> np.ndarray:
        """The predictions, in the form of `y`."""

    @abstractmethod
    def details(self, y: np.ndarray, answers: np.ndarray, decided: np.ndarray) -> dict[str, Any]:
        """Scores beyond the metrics."""

    @abstractmethod
    def guess(self, y: np.ndarray) -> np.ndarray:
        """The answers of one who reads no view."""

    @abstractmethod
    def table(self, answers: np.ndarray, decided: np.ndarray, y: np.ndarray | None = None) -> pd.DataFrame:
        """The columns of a file of predictions."""

    @abstractmethod
    def explained(self, scores: np.ndarray) -> list[np.ndarray]:
        """The combinations of each row's scores that feature importance accounts for, each like `scores`."""

    @abstractmethod
    def baselines(self, seed: int) -> dict[str, list[Any]]:
        """For each of scikit-learn's methods, the estimators that validation rows choose among."""

    @abstractmethod
    def answers_of(self, estimator: Any, x: Any, validation: tuple[Any, np.ndarray]) -> np.ndarray:
        """A fitted scikit-learn estimator's answers, as the model would give them."""

    def export(self, answers: Any, calibration: Calibration, text: bool) -> dict[str, Any]:
        """A signature's further outputs, from a TensorFlow tensor."""
        return {}

    def agreement(self, first: np.ndarray, second: np.ndarray) -> float | None:
        """The share of equal decisions, where they can be equal."""
        return None

"""The contract of a head: what a model knows about one kind of target.

Three words are used throughout. "Scores" are what the head's layers compute: logits, or standardised numbers.
"Predictions" are what the output layer makes of them: probabilities, or numbers in the user's units. "Decisions" are
the labels that the predictions come to, encoded as `y` is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import keras
import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.errors import InputError, unknown_name
from samv_data.targets.base import Target
from samv_data.targets.numbers import as_columns
from samv_keras.heads.output_layers import Calibration, OutputLayer
from samv_keras.masking import Tensor

ClassWeight = str | Mapping[Any, float]  # "balanced", or a weight by class name or code.
Threshold = str | float  # "auto", or a probability.
Loss: TypeAlias = str | keras.losses.Loss

MAX_EXPLAINED_OUTPUTS = 25  # Each takes a pass of gradients of its own.


@dataclass(frozen=True, eq=False)
class LabelledPredictions:
    """Predictions and decisions for some rows, beside their true labels.

    Attributes:
        others: With several targets, this is the first one's, and these are the others' for the same rows. A row may
            then lack the label of some.
    """

    head: "Head"
    y: np.ndarray
    predictions: np.ndarray
    decisions: np.ndarray
    others: tuple["LabelledPredictions", ...] = ()

    @classmethod
    def of(
        cls, head: "Head", y: np.ndarray, predictions: np.ndarray, calibration: Calibration | None = None
    ) -> "LabelledPredictions":
        return cls(head, y, predictions, head.decide(predictions, calibration or {}))

    @staticmethod
    def joined(by_target: Sequence["LabelledPredictions"]) -> "LabelledPredictions":
        """The inverse of `by_target`."""
        return replace(by_target[0], others=tuple(by_target[1:]))

    def by_target(self) -> dict[str, "LabelledPredictions"]:
        return {each.head.target.name: each for each in (replace(self, others=()), *self.others)}

    def take(self, rows: np.ndarray | slice) -> "LabelledPredictions":
        others = tuple(other.take(rows) for other in self.others)
        return LabelledPredictions(self.head, self.y[rows], self.predictions[rows], self.decisions[rows], others)

    def labelled(self) -> "LabelledPredictions":
        """The first target alone, in the rows that have its label."""
        is_labelled, first = self.head.target.is_labelled(self.y), replace(self, others=())
        return first if is_labelled.all() else first.take(is_labelled)

    def metric(self, name: str) -> float:
        labelled = self.labelled()
        return float(self.head.metrics[name].compute(labelled)) if len(labelled.y) else np.nan

    def metrics(self) -> dict[str, float]:
        return {name: self.metric(name) for name in self.head.metrics}


@dataclass(frozen=True)
class Metric:
    """One way to score predictions.

    Attributes:
        compute: Returns NaN where the rows do not define the metric.
        sign: 1 where higher is better, and -1 where lower is.
        ranks_rows: Whether it compares rows with each other. The predictions of different models cannot then be pooled.
    """

    title: str
    compute: Callable[[LabelledPredictions], float]
    bounds: tuple[float, float] = (0, 1)
    sign: int = 1
    ranks_rows: bool = False


@dataclass(frozen=True, eq=False)
class Head(ABC):
    """The outputs, loss, metrics, decision and calibration of one target. It holds no weights.

    The weights are in the target's head layer, which is a `DiversityHead` unless the option `head` names another.

    Attributes:
        metrics: By name. The first is the default.
        keras_metrics: What `compile` is given, unless some training labels are unknown.
        plots: The functions of `samv.plots` that suit it, for the report.
        teacher_loss: How the teacher's members are stacked: a key of `teacher.stacking.STACKERS`.
        estimator_type: Which rivals `compare` can set beside it, if any: a key of `baselines.rivals.RIVALS`.
        pools_repeats: Whether its plots and `detailed_scores` may count a sample once in each repeat of a
            cross-validation. A test or a number at risk may not, and is of the first repeat.
    """

    target: Target

    metrics: ClassVar[Mapping[str, Metric]]
    keras_metrics: ClassVar[tuple[str, ...]] = ()
    plots: ClassVar[tuple[str, ...]] = ()
    teacher_loss: ClassVar[str] = "squared_error"
    estimator_type: ClassVar[str | None] = None
    pools_repeats: ClassVar[bool] = True

    # The network

    @abstractmethod
    def output_layer(self) -> OutputLayer:
        """A new layer that turns scores into predictions."""

    @abstractmethod
    def loss(self) -> Loss: ...

    @abstractmethod
    def validate_labels(self, y: np.ndarray, loss: Loss) -> np.ndarray:
        """Checks a `y` that `fit` was given as a plain array, and returns it as the `loss` takes it."""

    def encoded(self, y: np.ndarray) -> np.ndarray:
        """Labels in any shape that a loss may take them in, as the target encodes them."""
        return y[:, 0] if y.shape[1:] == (1,) else y

    # The options

    def resolve_metric(self, name: str | None) -> str:
        """The name, checked, or else that of the default metric."""
        if name is not None and name not in self.metrics:
            raise unknown_name(f"metric for {self.target.kind}", name, self.metrics)
        return name or next(iter(self.metrics))

    def check_options(self, class_weight: ClassWeight | None, threshold: Threshold) -> None:
        if class_weight is not None or threshold != "auto":
            raise InputError(f"class_weight and threshold are for classes, and the task is {self.target.kind}.")

    def class_weights(self, class_weight: ClassWeight, y: np.ndarray) -> np.ndarray:
        """The weight of each class, given the training labels."""
        raise InputError(f"class_weight is for classes, and the task is {self.target.kind}. Pass sample_weight.")

    def sample_weights(self, class_weight: ClassWeight, y: np.ndarray) -> np.ndarray:
        """The weight of each row's class."""
        weights = np.append(self.class_weights(class_weight, y), np.float32(1))  # The last is for an unknown class.
        return weights[y if y.ndim == 1 else y.argmax(axis=1)]

    # The recipe

    def feature_scores(self, x: np.ndarray | scipy.sparse.csr_array, y: np.ndarray) -> np.ndarray:
        """For feature selection, how much each column alone says about `y`: its best F statistic for any output."""
        from sklearn.feature_selection import f_regression  # Slow to import.

        by_output = [(column, np.flatnonzero(~np.isnan(column))) for column in self.target.contrasts(y).T]
        return np.max([f_regression(x[known], column[known])[0] for column, known in by_output if len(known)], axis=0)

    def teacher_targets(self, y: np.ndarray, training_y: np.ndarray) -> np.ndarray:
        """`y` as (samples, outputs) for the teacher's ridge regressions, on a scale that the training labels set.

        They are NaN where the label is unknown. By default they are standardised.
        """
        training = np.ma.masked_invalid(as_columns(training_y).astype("float64"))
        deviations = training.std(axis=0).filled(0)
        standardised = (as_columns(y) - training.mean(axis=0).filled(0)) / np.where(deviations, deviations, np.inf)
        # Rounded to float32, so that a change of units leaves every bit of them as it was.
        return standardised.astype("float32").astype("float64")

    def fit_temperature(
        self, layer: OutputLayer, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Calibration:
        """The calibration that makes the predictions fit these validation rows best."""
        return {}

    def needs_threshold(self, metric: str, threshold: Threshold) -> bool:
        """Whether `fit_threshold` has anything to fit, under these options."""
        return False

    def fit_threshold(self, predictions: np.ndarray, y: np.ndarray, metric: str, threshold: Threshold) -> Calibration:
        """The calibration that makes the decisions best by this metric, on these validation rows."""
        return {}

    # Using the predictions

    @abstractmethod
    def decide(self, predictions: np.ndarray, calibration: Calibration) -> np.ndarray: ...

    @abstractmethod
    def baseline_prediction(self, y: np.ndarray) -> np.ndarray:
        """(outputs,): the best prediction that reads no view."""

    @abstractmethod
    def prediction_table(self, predictions: np.ndarray, decisions: np.ndarray, y: np.ndarray | None) -> pd.DataFrame:
        """The columns of a file of predictions, with the true labels if there are any."""

    @property
    def has_regions(self) -> bool:
        """Whether it has conformal prediction sets or intervals."""
        return type(self).nonconformity is not Head.nonconformity

    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        """(samples, columns): how badly each label fits its prediction. None for a kind with no conformal regions."""
        return None

    def prediction_region(self, predictions: np.ndarray, decisions: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The labels whose `nonconformity` would be at most the `thresholds` (samples, columns)."""
        raise NotImplementedError

    def region_table(self, region: np.ndarray) -> pd.DataFrame:
        """The columns that a `prediction_region` adds to a file of predictions."""
        raise NotImplementedError

    def detailed_scores(self, scored: LabelledPredictions) -> dict[str, Any]:
        """What metrics.json holds beyond the metrics. The report shows each entry "by_NAME" as a table."""
        return {}

    def label_shift(self, scores: Mapping[str, Any], training_scores: Mapping[str, Any]) -> str | None:
        """How a cohort's labels differ from the training rows', in words, by the `detailed_scores` of both."""
        return None

    def attribution_weights(self, scores: np.ndarray) -> list[np.ndarray]:
        """Feature importance explains these weighted sums of the scores, and adds them up. Each is like `scores`."""
        n_outputs = self.target.n_outputs
        if n_outputs > MAX_EXPLAINED_OUTPUTS:  # How far they lie from an average sample's, which takes one pass.
            return [scores / np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-12) / np.sqrt(n_outputs)]
        return [np.broadcast_to(one_hot / n_outputs, scores.shape) for one_hot in np.eye(n_outputs)]

    @property
    def n_marker_outputs(self) -> int:
        """So many of the first outputs have markers."""
        return min(self.target.n_outputs, MAX_EXPLAINED_OUTPUTS)

    def label_attribution_weights(self, y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For markers: pairs of weights on the scores, and each row's share in each output's importance.

        Both are (samples, outputs). By default, importance is the covariance of an attribution with the label in
        standard deviations.
        """
        contrasts = pd.DataFrame(self.target.contrasts(y))
        shares = ((contrasts - contrasts.mean()) / contrasts.std(ddof=0) / contrasts.count()).fillna(0).to_numpy()
        one_hots = np.eye(self.n_marker_outputs, shares.shape[1])
        return [(np.broadcast_to(one_hot, shares.shape), shares * one_hot) for one_hot in one_hots]

    def export_outputs(self, predictions: Tensor, calibration: Calibration, with_text: bool) -> dict[str, Tensor]:
        """What an export returns beside the predictions, as TensorFlow tensors."""
        return {}

    def agreement(self, first: np.ndarray, second: np.ndarray) -> float | None:
        """The share of equal decisions, for a kind of target whose decisions can be equal."""
        return None

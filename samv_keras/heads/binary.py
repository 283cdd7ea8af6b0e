"""Keras's binary losses and metrics, which expect one probability a sample, on a model that returns one a class."""

from collections.abc import Mapping
from typing import Any

from keras import metrics, ops

from samv_data.errors import InputError
from samv_keras.masking import Tensor
from samv_keras.saving import saveable

BINARY_LOSSES = ("bce", "binarycrossentropy", "binaryfocalcrossentropy", "dice", "hinge", "squaredhinge", "tversky")
BINARY_METRICS = (
    metrics.AUC,
    metrics.BinaryAccuracy,
    metrics.BinaryCrossentropy,
    metrics.BinaryIoU,
    metrics.FalseNegatives,
    metrics.FalsePositives,
    metrics.FBetaScore,
    metrics.Hinge,
    metrics.Precision,
    metrics.PrecisionAtRecall,
    metrics.Recall,
    metrics.RecallAtPrecision,
    metrics.SensitivityAtSpecificity,
    metrics.SpecificityAtSensitivity,
    metrics.SquaredHinge,
    metrics.TrueNegatives,
    metrics.TruePositives,
)


def binary_loss_inputs(loss: object, y: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """For a binary loss on class codes, the codes and the second class's probability. Otherwise both as they are."""
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    if name.replace("_", "").lower() not in BINARY_LOSSES or not _holds_codes(y, probabilities):
        return y, probabilities
    if getattr(loss, "from_logits", False):
        raise InputError(f"The model returns probabilities, so make {name} without from_logits=True.")
    return _second_class(y, probabilities, f"The loss {name}", "Use 'sparse_categorical_crossentropy'.")


def for_class_codes(metric: Any) -> Any:
    """An entry of `compile`'s metrics, wrapped if it is a binary one."""
    if metric is None or str(metric).lower() in ("accuracy", "acc"):  # Keras picks these by the labels' shape.
        return metric
    name = getattr(metric, "__name__", metric)
    is_binary_function = metric in (metrics.binary_accuracy, metrics.binary_crossentropy)
    instance = metrics.get(name if is_binary_function else metric)
    if not isinstance(instance, BINARY_METRICS):
        return metric
    return OnClassCodes(instance, name=name if isinstance(name, str) else instance.name)


@saveable
class OnClassCodes(metrics.Metric):
    """Gives a binary metric the second class's probability, or one-hot labels if it is set up for several classes."""

    def __init__(self, metric: metrics.Metric, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.metric = metric
        self._direction = getattr(metric, "_direction", None)  # EarlyStopping's mode "auto" looks for it.

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        if _holds_codes(y_true, y_pred) and _is_for_several_classes(self.metric):
            y_true = ops.one_hot(ops.cast(ops.reshape(y_true, (-1,)), "int32"), y_pred.shape[-1])
        elif _holds_codes(y_true, y_pred):
            advice = "Build the model with a metric such as metric='auroc' or 'macro_f1', which fit then logs."
            y_true, y_pred = _second_class(y_true, y_pred, f"The metric {self.name}", advice)
        self.metric.update_state(y_true, y_pred, sample_weight=sample_weight)

    def result(self) -> Tensor:
        return self.metric.result()

    def reset_state(self) -> None:
        self.metric.reset_state()

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "metric": metrics.serialize(self.metric)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "OnClassCodes":
        return cls(**{**config, "metric": metrics.deserialize(config["metric"])})


def _is_for_several_classes(metric: metrics.Metric) -> bool:
    config = metric.get_config()
    takes_likeliest = isinstance(metric, metrics.FBetaScore) and config["threshold"] is None
    return (
        takes_likeliest or bool(config.get("multi_label") or config.get("top_k")) or config.get("class_id") is not None
    )


def _holds_codes(y: Tensor, probabilities: Tensor) -> bool:
    return probabilities.shape[-1] > 1 and tuple(y.shape[1:]) in ((), (1,))


def _second_class(y: Tensor, probabilities: Tensor, user: str, advice: str) -> tuple[Tensor, Tensor]:
    if probabilities.shape[-1] != 2:
        raise InputError(f"{user} is for two classes, and the model has {probabilities.shape[-1]}. {advice}")
    return ops.reshape(y, (-1, 1)), probabilities[:, 1:]

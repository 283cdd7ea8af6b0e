"""A head for each kind of target in `samv_data.targets`. A new one is a file here and an entry in the table."""

from dataclasses import replace

from samv_data.targets.base import Target
from samv_keras.heads.base import Head, Metric
from samv_keras.heads.classification import ClassificationHead
from samv_keras.heads.multilabel import MultiLabelHead
from samv_keras.heads.regression import RegressionHead
from samv_keras.heads.survival import SurvivalHead

HEADS: dict[str, type[Head]] = {
    "classification": ClassificationHead,
    "regression": RegressionHead,
    "multilabel": MultiLabelHead,
    "survival": SurvivalHead,
}


def head_for(target: Target) -> Head:
    return HEADS[target.kind](target)


def all_metrics() -> dict[str, Metric]:
    """The metrics of every head, by name."""
    return {name: metric for head in HEADS.values() for name, metric in head.metrics.items()}


def metric_named(name: str) -> Metric:
    """Also that of a further target, which is named TARGET.METRIC."""
    target, _, own_name = name.rpartition(".")
    metric = all_metrics()[own_name]
    return replace(metric, title=f"{metric.title} of {target}") if target else metric

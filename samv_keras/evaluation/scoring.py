"""A model's predictions for labelled rows, and their scores as metrics.json holds them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_keras.heads import head_for
from samv_keras.heads.base import Head, LabelledPredictions
from samv_keras.model.inference import compute_tensors
from samv_keras.model.json_values import to_json
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import LabelledData, Rows, unpack_labelled


def predict_targets(model: SAMVModel, rows: Rows) -> list[np.ndarray]:
    return compute_tensors(model.network, [output.predictions for output in model.network.outputs], rows)


def heads_of(model: SAMVModel, horizons: Sequence[float] | None = None) -> list[Head]:
    """The model's, which report any survival at these times."""
    return [head_for(target) for target in model.task.with_horizons(horizons).targets]


def predict_labelled(
    model: SAMVModel, data: LabelledData, horizons: Sequence[float] | None = None
) -> LabelledPredictions:
    rows = unpack_labelled(model.schema, data)
    by_target = zip(
        heads_of(model, horizons),
        model.task.split(rows.labels),
        predict_targets(model, rows),
        model.network.calibrations,
        strict=True,
    )
    return LabelledPredictions.joined([LabelledPredictions.of(*arguments) for arguments in by_target])


def predict_baseline(head: Head, training_y: np.ndarray, y: np.ndarray) -> LabelledPredictions:
    """What `training_y` alone suggests, such as the commonest class or the mean."""
    prediction = head.baseline_prediction(training_y[head.target.is_labelled(training_y)])
    return LabelledPredictions.of(head, y, np.tile(prediction, (len(y), 1)))


def pool(parts: Sequence[LabelledPredictions]) -> LabelledPredictions:
    return LabelledPredictions(
        parts[0].head,
        np.concatenate([part.y for part in parts]),
        np.concatenate([part.predictions for part in parts]),
        np.concatenate([part.decisions for part in parts]),
        tuple(map(pool, zip(*(part.others for part in parts), strict=True))),
    )


def for_each_target(scored: LabelledPredictions, scores_of: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    """The first target's scores and, if there are several, each one's under "targets". `scores_of` takes its name."""
    scores = {name: scores_of(name) for name in scored.by_target()}
    return scores[scored.head.target.name] | ({"targets": scores} if scored.others else {})


def all_scores(scored: LabelledPredictions) -> dict[str, Any]:
    """Of the first target: every metric, the same for guessing under "baseline", and the head's detailed scores."""
    scored = scored.labelled()
    if not len(scored.y):
        return to_json({"samples": 0, **scored.metrics(), "baseline": scored.metrics()})
    baseline = predict_baseline(scored.head, scored.y, scored.y).metrics()
    details = scored.head.detailed_scores(scored)
    return to_json({"samples": len(scored.y), **scored.metrics(), "baseline": baseline, **details})


def scores_of_rows(scored: LabelledPredictions, data: MultiViewData, rows: np.ndarray) -> dict[str, Any]:
    """`all_scores` of these rows of the data and, if it has batches, the metrics of each under "by_batch"."""
    if data.batches is None:
        return all_scores(scored)
    scored, rows = scored.labelled(), rows[scored.head.target.is_labelled(scored.y)]
    batches = data.batches[rows]
    by_batch = {
        name: {"samples": len(set(rows[batches == name])), **scored.take(batches == name).metrics()}
        for name in sorted(set(batches))
    }
    return all_scores(scored) | ({"by_batch": to_json(by_batch)} if by_batch else {})


def scores_of_targets(scored: LabelledPredictions, data: MultiViewData, rows: np.ndarray) -> dict[str, Any]:
    return for_each_target(scored, lambda name: scores_of_rows(scored.by_target()[name], data, rows))


def flat_metrics(scored: LabelledPredictions) -> dict[str, float]:
    """The first target's metrics by their names, and the others' as TARGET.METRIC."""
    metrics = scored.metrics()
    for other in scored.others:
        metrics |= {f"{other.head.target.name}.{name}": value for name, value in other.metrics().items()}
    return metrics


def prediction_table(scored: LabelledPredictions) -> pd.DataFrame:
    by_target = scored.by_target().values()
    tables = [each.head.prediction_table(each.predictions, each.decisions, each.y) for each in by_target]
    return _side_by_side([each.head for each in by_target], tables)


def unlabelled_table(
    model: SAMVModel, heads: Sequence[Head], predictions: Sequence[np.ndarray], region: np.ndarray | None = None
) -> pd.DataFrame:
    """As `prediction_table`, from each target's predictions, and any conformal `region` of the first."""
    tables = [
        head.prediction_table(values, head.decide(values, calibration), y=None)
        for head, values, calibration in zip(heads, predictions, model.network.calibrations, strict=True)
    ]
    if region is not None:
        tables[0] = pd.concat([tables[0], heads[0].region_table(region)], axis=1)
    return _side_by_side(heads, tables)


def _side_by_side(heads: Sequence[Head], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """With several targets, each one's columns begin with its name, unless they hold that already."""
    if len(tables) == 1:
        return tables[0]
    named = [
        table if head.target.name in table else table.add_prefix(f"{head.target.name}_")
        for head, table in zip(heads, tables, strict=True)
    ]
    return pd.concat(named, axis=1)

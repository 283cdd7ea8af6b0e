"""scikit-learn estimators in a comparison. They get the network's scaling, weights and choice of threshold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from keras import ops
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from samv_data.dataset import MultiViewData
from samv_data.schema import ViewSchema
from samv_keras.masking import Tensor
from samv_keras.model.builder import build_model
from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.rows import input_rows
from samv_keras.training.predictions import Predictions
from samv_keras.training.recipe import row_weights

MOST_DENSE_CELLS = 2**26
SCALING_ONLY = {
    "encoder": "auto",
    "second_scaling": False,
    "linear_path": False,
    "encoder_units": 1,
    "fusion": "mean",
    "head": "diversity",
}


def best_estimator(candidates: Sequence[Any], parts: list[MultiViewData], options: Mapping[str, Any]) -> Predictions:
    """The test rows' predictions by the candidate that is best on the validation rows."""
    model = build_model(parts[0], **{**options, **SCALING_ONLY})
    task, metric = model.task, model.task.metric(model.config.metric)
    (y, held_y, test_y), best = (np.asarray(part.y) for part in parts), None
    as_views = [getattr(candidate, "takes_views", False) for candidate in candidates]
    tables = None if all(as_views) else one_table(model, parts)
    for candidate, takes_views in zip(candidates, as_views, strict=True):
        x, held, test = [part.views for part in parts] if takes_views or tables is None else tables
        offered = {
            "sample_weight": row_weights(model, parts[0], None),
            "groups": parts[0].groups,
            "validation_data": (held, held_y),
        }
        taken = {
            name: item for name, item in offered.items() if item is not None and has_fit_parameter(candidate, name)
        }
        fitted = clone(candidate, safe=False)
        fitted.fit(x, y, **taken)
        answers = task.answers_of(fitted, held, (held, held_y))
        threshold = task.threshold(answers, held_y, metric, model.config.threshold)
        score = Predictions(task, held_y, answers, task.decide(answers, threshold)).metric(metric)
        score = np.nan_to_num(task.metrics[metric].sign * score, nan=-np.inf)
        if best is None or score > best[0]:
            best = score, task.answers_of(fitted, test, (held, held_y)), threshold
    assert best is not None
    return Predictions(task, test_y, best[1], task.decide(*best[1:]))


def one_table(model: Any, parts: list[MultiViewData]) -> list[Any]:
    """Each part's scaled views side by side, each view with the same share of a training row's length of 1."""
    rows, columns = [input_rows(model.schema, part) for part in parts], []
    sparse = sum(map(len, rows)) * sum(view.vocabulary or view.width for view in model.schema.views) > MOST_DENSE_CELLS
    sparse &= any(view.sparse or view.kind == "tokens" for view in rows[0].views.values())
    hold, down, across = (
        (scipy.sparse.csr_array, scipy.sparse.vstack, scipy.sparse.hstack)
        if sparse
        else (np.asarray, np.vstack, np.hstack)
    )
    for view in model.schema.views:
        scaled, step = [], inference_batch_size(rows[0])
        for part in rows:
            blocks = (part.views[view.name].dense(slice(start, start + step)) for start in range(0, len(part), step))
            scaled.append(down([hold(_as_columns(view, *model.scaling_of(view.name)(x))) for x in blocks]))
        length = float(np.sqrt((scaled[0] ** 2).sum() / len(rows[0]) * len(model.schema.names))) or 1.0
        columns.append([x / length for x in scaled])
    return [across(list(views)) for views in zip(*columns, strict=True)]


def _as_columns(view: ViewSchema, scaled: Tensor, filled: Tensor) -> np.ndarray:
    """An image's pixels, the log of each token's count, or each channel's mean, deviation, minimum and maximum."""
    x, filled = ops.convert_to_numpy(scaled), ops.convert_to_numpy(filled)
    if view.vocabulary is not None:
        counts, known = np.zeros((len(x), view.vocabulary), "float32"), filled & (x[:, :, 0] >= 0)
        np.add.at(counts, (np.nonzero(known)[0], x[known][:, 0].astype(int)), 1)
        return np.log1p(counts)
    if view.kind != "sequence":
        return x.reshape(len(x), -1)
    steps = np.ma.masked_array(x, np.broadcast_to(~filled[:, :, None], x.shape))
    return np.hstack([figure(axis=1).filled(0) for figure in (steps.mean, steps.std, steps.min, steps.max)])

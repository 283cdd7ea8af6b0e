"""Feature attribution by integrated gradients (Sundararajan, Taly and Yan, 2017), from each column's training mean.

The path runs between scaled rows, since the scaling's square root has no gradient at zero.
"""

from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

from samv_data.schema import ViewSchema
from samv_keras.layers.scaling import ViewScaling
from samv_keras.masking import Tensor
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.model.scopes import allowing_any_input_key

PATH_STEPS = 4
MAX_CELLS_PER_BATCH = 2**22
MIN_BATCH = 8


@dataclass(frozen=True, eq=False)
class Attribution:
    """For each column of one view, means over the rows that have the view.

    A channel gets the sum over its steps or pixels. Tokens have no gradient, and get NaN.

    Attributes:
        absolute, signed: The size of its attribution to the model's own answer, and the same with its sign.
        shift: How far it lies above its training mean. NaN for categories and text.
        by_output: (outputs, columns): how far it moves each output's score toward the true labels. That is about zero
            for a column that says nothing about them, however much it moves the scores. NaN without labels.
    """

    absolute: np.ndarray
    signed: np.ndarray
    shift: np.ndarray
    by_output: np.ndarray


def integrated_gradients(model: SAMVModel, rows: Rows) -> list[Attribution]:
    """One for each view, of the scores of the first target. The rows may have that target's labels."""
    views, head = model.schema.views, model.head
    scalings = [model.scaling_of(view.name) for view in views]
    network = _after_scaling(model, scalings)
    absolute, signed, shift = ([np.zeros(view.n_columns) for view in views] for _ in range(3))
    by_output = [np.zeros((head.target.n_outputs, view.n_columns), "float32") for view in views]
    label_passes = [] if rows.y is None else head.label_attribution_weights(rows.y)
    discounts = [_variance_discounts(scaling) for scaling in scalings] if label_passes else []

    batch_size = max(MAX_CELLS_PER_BATCH // (PATH_STEPS * sum(view.cells for view in rows.views.values())), MIN_BATCH)
    for start in range(0, len(rows), batch_size):
        batch = slice(start, start + batch_size)
        inputs = rows.inputs(batch)
        outputs = [scaling(inputs[view.name]) for view, scaling in zip(views, scalings, strict=True)]
        scaled = [values for values, _ in outputs]
        presence = [is_present for _, is_present in outputs]
        paths = [
            _path_from_mean(scalings[index], scaled[index], presence[index], view.kind == "tokens")
            for index, view in enumerate(views)
        ]
        fixed = [*presence, *_profiles(model, list(inputs.values()), scaled)]
        scores = ops.convert_to_numpy(ops.cast(network([*scaled, *fixed]), "float32"))
        passes = [(weights, None) for weights in head.attribution_weights(scores)]
        for score_weights, shares in [*passes, *((weights[batch], shares[batch]) for weights, shares in label_passes)]:
            gradients = _mean_gradients(network, scaled, fixed, paths, score_weights.astype("float32"))
            for index, scaling in enumerate(scalings):
                credit = 1 if shares is None else discounts[index]
                by_column = _sum_by_column(views[index], scaling, paths[index] * gradients[index] * credit)
                if shares is None:
                    absolute[index] += np.abs(by_column).sum(axis=1)
                    signed[index] += by_column.sum(axis=1)
                else:
                    by_output[index] += (by_column @ shares).T
        for index, (view, path) in enumerate(zip(views, paths, strict=True)):
            if scalings[index].kind == "counts":  # The tf-idf of the mean row is unlike the mean of the rows'.
                path = np.nan_to_num(inputs[view.name] - scalings[index].mean.numpy())
            shift[index] += path[..., : view.n_columns].sum(axis=tuple(range(path.ndim - 1)))

    is_scored = np.any([shares.any(axis=0) for _, shares in label_passes], axis=0)
    attributions = []
    for index, view in enumerate(views):
        n_rows = np.nan if view.kind == "tokens" else max(rows.views[view.name].present.sum(), 1)
        shift[index][(view.is_categorical | view.inputs_of_type("text"))[: view.n_columns]] = np.nan
        by_output[index][~is_scored] = np.nan
        means = absolute[index] / n_rows, signed[index] / n_rows, shift[index] / n_rows
        attributions.append(Attribution(*means, by_output[index]))
    return attributions


def _after_scaling(model: SAMVModel, scalings: list[ViewScaling]) -> keras.Model:
    """The model from each view's scaled values, then each view's presence, and then any profiles, to the scores."""
    inputs = [*(scaling.output[0] for scaling in scalings), *(scaling.output[1] for scaling in scalings)]
    inputs += model.network.backbone.by_view[1:]
    with allowing_any_input_key():
        return keras.Model(inputs, model.network.outputs[0].scores, name="after_scaling")


def _profiles(model: SAMVModel, raw: list[np.ndarray], scaled: list[Tensor]) -> list[Tensor]:
    """A sample keeps its trust along the path, since the rows on it are no real ones."""
    return [model.get_layer("view_profiles")([raw, scaled])] if model.config.has_trust else []


def _variance_discounts(scaling: ViewScaling) -> np.ndarray:
    """For each scaled column, the share of its attribution that a marker keeps.

    The second form is larger for a column of higher variance, and the network leans on it in proportion, even beside
    a column that says the same. No column is credited with more of that than the median one would be.
    """
    discounts = np.ones(len(scaling.sources()), "float32")
    if scaling.second:
        variances = np.square(scaling.size.numpy().astype("float64") * scaling.reach.numpy())
        if variances.any():
            median, end = np.median(variances[variances > 0]), scaling.n_form_outputs
            discounts[end - len(variances) : end] = median / np.maximum(variances, median)
    return discounts


def _path_from_mean(scaling: ViewScaling, scaled: Tensor, is_present: Tensor, is_tokens: bool) -> np.ndarray:
    """The scaled rows less the scaled mean row. The columns that hold a row's norms do not move."""
    moves = (scaling.sources() >= 0) & (not is_tokens)
    return (ops.convert_to_numpy(scaled) - scaling.scaled_mean()) * moves * ops.convert_to_numpy(is_present)[..., None]


def _mean_gradients(
    network: keras.Model, scaled: list[Tensor], fixed: list[Tensor], paths: list[np.ndarray], weights: np.ndarray
) -> list[np.ndarray]:
    """The gradient of the weighted scores for each view, averaged along the path by the midpoint rule."""
    fractions = [(step + 0.5) / PATH_STEPS for step in range(PATH_STEPS)]
    # Every step of the path is in one batch, since an eager pass costs much the same for few rows as for many.
    points = [
        ops.convert_to_tensor(np.concatenate([x - fraction * path for fraction in fractions]))
        for x, path in zip(map(ops.convert_to_numpy, scaled), paths, strict=True)
    ]
    fixed = [ops.concatenate([tensor] * PATH_STEPS) for tensor in fixed]
    weights = np.tile(weights, (PATH_STEPS, 1))
    gradients = ops.grad(lambda views: ops.cast(network([*views, *fixed]), "float32") * weights)(points)
    return [
        ops.convert_to_numpy(gradient).reshape(PATH_STEPS, *path.shape).mean(axis=0)
        for gradient, path in zip(gradients, paths, strict=True)
    ]


def _sum_by_column(view: ViewSchema, scaling: ViewScaling, attributions: np.ndarray) -> np.ndarray:
    """From (samples, ..., scaled columns) to (the view's own columns, samples)."""
    by_scaled_column = attributions.sum(axis=tuple(range(1, attributions.ndim - 1))).T
    sources = scaling.sources()
    by_column = np.zeros((view.n_columns, len(attributions)))
    np.add.at(by_column, view.column_of_input[sources[sources >= 0]], by_scaled_column[sources >= 0])
    return by_column

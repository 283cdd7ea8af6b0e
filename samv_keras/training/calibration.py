"""A classifier's temperature and decision threshold, and the conformal thresholds, which are kept inside the model."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from samv_keras.model.conformal import ConformalCalibration, Nonconformity, calibration_rows
from samv_keras.model.inference import compute_from_codes, compute_tensors
from samv_keras.model.model import SAMVModel, check_model
from samv_keras.model.rows import LabelledData, Rows, unpack_labelled

MAX_CONFORMAL_ROWS = 4000


def calibrate(model: SAMVModel, validation_data: LabelledData) -> float:
    """Divides the model's logits by the temperature that fits these rows best.

    For two classes it also sets the threshold, if the options `metric` or `threshold` ask for one. Then it calibrates
    the prediction sets or, in a regression, the intervals. All are saved and exported with the model, and further
    training clears them.

    Args:
        model: A trained model from `build_model`.
        validation_data: Rows that it was not trained on: a MultiViewData, or (views, y).

    Returns:
        The temperature. Above 1, the model had been too sure of itself. Of several labels, it is the median.

    Example:
        model.fit(train, epochs=20)
        temperature = samv.calibrate(model, validation)
    """
    validation = unpack_labelled(check_model(model).schema, validation_data)
    fit_calibration(model, validation, with_temperature=True)
    set_conformal(model, [measure_nonconformity(model, validation)])
    return float(np.median(model.calibration.get("temperature", 1.0)))


def fit_calibration(model: SAMVModel, validation: Rows, with_temperature: bool) -> None:
    """Fits every target's temperature, if that is asked for, and then the first target's threshold."""
    outputs = model.network.outputs
    labels = model.task.split(validation.labels)
    scores = compute_tensors(model.network, [output.scores for output in outputs], validation)
    for output, y, its_scores in zip(outputs, labels, scores, strict=True):
        layer, known = output.output_layer, output.head.target.is_labelled(y)
        layer.set_calibration({})
        if with_temperature and known.any():
            weights = None if validation.weights is None else validation.weights[known]
            layer.set_calibration(output.head.fit_temperature(layer, its_scores[known], y[known], weights))

    first_layer = outputs[0].output_layer
    if not (known := model.task.first.is_labelled(labels[0])).any():
        return set_fixed_threshold(model)
    predictions = ops.convert_to_numpy(first_layer(scores[0][known]))
    metric = model.head.resolve_metric(model.config.metric)
    threshold = model.head.fit_threshold(predictions, labels[0][known], metric, model.config.threshold)
    first_layer.set_calibration({**first_layer.get_calibration(), **threshold})


def set_fixed_threshold(model: SAMVModel) -> None:
    """All the calibration that there can be without validation rows."""
    if not isinstance(model.config.threshold, str):
        model.network.outputs[0].output_layer.set_calibration({"threshold": model.config.threshold})


def measure_nonconformity(
    model: SAMVModel, rows: Rows, left_out_scores: np.ndarray | None = None
) -> Nonconformity | None:
    """That of the first target, with each pattern of absent views. None for a kind of target that has none.

    Args:
        rows: Labelled rows that the model was not trained on, unless there are `left_out_scores`.
        left_out_scores: For the first of the training `rows`, the scores that a teacher gave without having seen
            them. The model's own are too good, and are corrected by the difference.
    """
    if not model.head.has_regions:
        return None
    rng, network, output = np.random.default_rng(0), model.network, model.network.outputs[0]
    sample = rng.permutation(len(rows if left_out_scores is None else left_out_scores))[:MAX_CONFORMAL_ROWS]
    rows = rows.take(sample)
    *codes, own_scores = compute_tensors(network, [*network.backbone.by_view, output.scores], rows)
    by_stratum = calibration_rows(rows.present, rng)
    positions, masks = map(np.concatenate, zip(*by_stratum, strict=True))
    scores = compute_from_codes(network, output.scores, codes, positions, masks)
    if left_out_scores is not None:
        scores += (left_out_scores[sample, : own_scores.shape[1]] - own_scores)[positions]
    predictions = ops.convert_to_numpy(output.output_layer(scores))
    y = model.task.split(rows.labels)[0][positions]
    if (values := model.head.nonconformity(predictions, y)) is None:
        return None
    values[~model.task.first.is_labelled(y)] = np.nan
    return np.split(values, np.cumsum([len(each) for each, _ in by_stratum])[:-1])


def calibrate_by_teacher(model: SAMVModel, train: Rows, left_out_scores: np.ndarray, student_error: float) -> None:
    """Conformal thresholds for a distilled model that has no validation rows.

    On a new row it errs as the teacher does on a row that was left out, and further by the mean squared
    `student_error` with which it copies the teacher.
    """
    noise = np.random.default_rng(0).normal(size=left_out_scores.shape) * np.sqrt(student_error)
    set_conformal(model, [measure_nonconformity(model, train, left_out_scores + noise)])


def set_conformal(model: SAMVModel, parts: Sequence[Nonconformity | None]) -> None:
    """From the rows of all parts together. With none, the model keeps what it has."""
    if measured := [part for part in parts if part]:
        model.conformal = ConformalCalibration.fit(measured)

"""A classifier's temperature and decision threshold, which are kept inside the model."""

from keras import ops

from samv_keras.model.inference import compute_tensors
from samv_keras.model.model import SAMVModel, check_model
from samv_keras.model.rows import LabelledData, Rows, unpack_labelled


def calibrate(model: SAMVModel, validation_data: LabelledData) -> float:
    """Divides the model's logits by the temperature that fits these rows best.

    For two classes it also sets the threshold, if the options `metric` or `threshold` ask for one. Both are saved and
    exported with the model, and further training clears them. A regression is left as it is.

    Args:
        model: A trained model from `build_model`.
        validation_data: Rows that it was not trained on: a MultiViewData, or (views, y).

    Returns:
        The temperature. Above 1, the model had been too sure of itself.

    Example:
        model.fit(train, epochs=20)
        temperature = samv.calibrate(model, validation)
    """
    fit_calibration(model, unpack_labelled(check_model(model).schema, validation_data), with_temperature=True)
    return model.calibration.get("temperature", 1.0)


def fit_calibration(model: SAMVModel, validation: Rows, with_temperature: bool) -> None:
    """Fits every target's temperature, if that is asked for, and then the first target's threshold."""
    outputs = model.network.outputs
    labels = model.task.split(validation.labels)
    scores = compute_tensors(model.network, [output.scores for output in outputs], validation)
    for output, y, its_scores in zip(outputs, labels, scores, strict=True):
        calibration = output.head.fit_temperature(its_scores, y, validation.weights) if with_temperature else {}
        output.output_layer.set_calibration(calibration)

    first_layer = outputs[0].output_layer
    predictions = ops.convert_to_numpy(first_layer(scores[0]))
    metric = model.head.resolve_metric(model.config.metric)
    threshold = model.head.fit_threshold(predictions, labels[0], metric, model.config.threshold)
    first_layer.set_calibration({**first_layer.get_calibration(), **threshold})


def set_fixed_threshold(model: SAMVModel) -> None:
    """All the calibration that there can be without validation rows."""
    if not isinstance(model.config.threshold, str):
        model.network.outputs[0].output_layer.set_calibration({"threshold": model.config.threshold})

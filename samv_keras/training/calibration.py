"""A classifier's temperature and threshold, kept inside the model."""

from typing import Any

from keras import ops

from samv_keras.model.inference import predict_rows
from samv_keras.model.model import SAMVModel, check_model
from samv_keras.model.rows import Rows, given_rows


def calibrate(model: SAMVModel, validation_data: Any) -> float:
    """Divides the model's scores by the temperature that best fits these rows, and returns it.

    For two classes it also sets the threshold, if the options `metric` or `threshold` ask for one. Both are saved and
    exported with the model, and further training clears them. A regression is left as it is.

    Args:
        model: A trained model from `build_model`.
        validation_data: Rows that it was not trained on: a MultiViewData, or (views, y).
    """
    settle(model, given_rows(check_model(model).schema, validation_data), temperature=True)
    return model.calibration.get("temperature", 1.0)


def settle(model: SAMVModel, rows: Rows, temperature: bool) -> None:
    task, config, last = model.task, model.config, model.network.last
    assert rows.y is not None
    scores = predict_rows(model.network.until(model.network.scores), rows)
    last.set_calibration(task.temperature(scores, rows.y, rows.weights) if temperature else {})
    answers = ops.convert_to_numpy(last(scores))
    last.set_calibration(
        {**model.calibration, **task.threshold(answers, rows.y, task.metric(config.metric), config.threshold)}
    )

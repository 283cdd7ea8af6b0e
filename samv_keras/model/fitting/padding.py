"""A short batch, filled up with rows that count for nothing, so that it needs no compiled program of its own."""

from typing import Any

import keras
import tensorflow as tf

from samv_keras.heads.output_layers import StandardisedError
from samv_keras.masking import where_present
from samv_keras.model.fitting.fingerprint import all_layers

ROWWISE_LAYERS = (
    keras.layers.Conv2D,
    keras.layers.Dense,
    keras.layers.Dropout,
    keras.layers.EinsumDense,
    keras.layers.InputLayer,
    keras.layers.LayerNormalization,
    keras.layers.MultiHeadAttention,
    keras.layers.Softmax,
)
NO_CLASS = -1
KNOWN = [
    (None, None),
    *(("sparse_categorical_crossentropy", metrics) for metrics in (None, ["accuracy"])),
    *((keras.saving.serialize_keras_object(StandardisedError()), metrics) for metrics in (None, ["mae"])),
]


def can_pad(model: keras.Model) -> bool:
    """Whether every loss and metric is known to be a mean over rows, to which a row with no view adds nothing."""
    compiled = model.get_compile_config()
    return (
        (compiled["loss"], compiled["metrics"] or None) in KNOWN
        and not compiled["weighted_metrics"]
        and not any(variable.regularizer for variable in model.variables)
        and all(
            (type(layer) in ROWWISE_LAYERS or type(layer).__module__.startswith("samv_keras."))
            and layer.activity_regularizer is None
            for layer in all_layers(model)
        )
    )


def padded_step(model: keras.Model, batch: tuple[Any, ...], rows: tf.Tensor, training: bool) -> None:
    """What `train_step` or `test_step` does with the first `rows` of the batch."""
    x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
    real = tf.range(tf.shape(next(iter(x.values())))[0]) < rows
    x = {name: where_present(real, view) for name, view in x.items()}
    counted = tf.cast(real, "float32")
    size, count = tf.cast(tf.size(real), "float32"), tf.reduce_sum(counted)
    with tf.GradientTape(watch_accessed_variables=training) as tape:
        answers = model(x, training=training)
        loss = model.compute_loss(x, y, answers, counted if weights is None else counted * weights, training)
        objective = model.optimizer.scale_loss(loss * (size / count))
    if training and (trained := model.trainable_weights):
        model.optimizer.apply(tape.gradient(objective, trained), trained)
    model.metrics[0].update_state(loss, sample_weight=size)
    if y is not None and y.dtype.is_integer:
        model.compute_metrics(x, tf.where(real, y, NO_CLASS), answers)
    elif y is not None:
        y = tf.reshape(tf.cast(y, answers.dtype), tf.shape(answers))
        model.compute_metrics(x, tf.where(real[:, None], y, answers), answers)
    # The filling added nothing to any mean's total, but was counted in each.
    for variable in model.metrics_variables:
        if variable.name == "count":
            variable.assign_sub(size - count)

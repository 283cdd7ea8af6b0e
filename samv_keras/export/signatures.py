"""The functions that an export holds. docs/deployment.md lists their inputs and outputs."""

import json
import re
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from samv_data.errors import InputError
from samv_data.schema import ViewSchema
from samv_keras.masking import where_present
from samv_keras.model.model import SAMVModel, check_model
from samv_keras.model.plugins import copy_weights

FORMAT_VERSION = 1

Outputs = dict[str, tf.Tensor]
Signature = tuple[Callable[..., Outputs], list[tf.TensorSpec]]


class Signatures:
    """Every signature of one model. Each tensor has the batch as its first axis, as a server's batching demands."""

    def __init__(self, model: SAMVModel, labels: bool) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("Exports need Keras's TensorFlow backend. Save the model, and export it under that one.")
        self.model, self.labels = _in_float32(check_model(model)), labels
        self.schema, network = self.model.schema, self.model.network
        self.specs = [tf.TensorSpec((None, *view.shape), tf.float32, view.input) for view in self.schema.views]
        self.answers, self.calibration = network.last.name, self.model.calibration
        outputs = {network.last.name: network.output}
        if network.attention is not None:
            outputs["attention"] = network.attention
        self.network = network.until(outputs)  # It has no optimizer.
        self.description = {"format_version": FORMAT_VERSION, **self.schema.to_dict(), "outputs": sorted(outputs)}

    def numeric(self) -> dict[str, Signature]:
        present = tf.TensorSpec((None, len(self.specs)), tf.float32, "present")
        return {"serving_default": (self.answer, self.specs), "masked": (self.answer_masked, [*self.specs, present])}

    def with_text(self) -> dict[str, Signature]:
        return self.numeric() | {
            "examples": (self.answer_examples, [tf.TensorSpec((None,), tf.string, "examples")]),
            "metadata": (self.describe, [tf.TensorSpec((None,), tf.float32, "request")]),
        }

    def answer(self, *views: tf.Tensor) -> Outputs:
        outputs = dict(self.network(dict(zip(self.schema.names, views, strict=True)), training=False))
        return outputs | self.model.task.export(outputs[self.answers], self.calibration, self.labels)

    def answer_masked(self, *inputs: tf.Tensor) -> Outputs:
        *views, present = inputs
        return self.answer(*(where_present(present[:, at] > 0.5, view) for at, view in enumerate(views)))

    def answer_examples(self, examples: tf.Tensor) -> Outputs:
        parsed = tf.io.parse_example(examples, {view.input: _feature(view) for view in self.schema.views})
        for view in self.schema.views:
            if view.steps:  # If no example has the view, it has no steps.
                lacking = view.steps * tf.cast(tf.shape(parsed[view.input])[1] == 0, tf.int32)
                parsed[view.input] = tf.pad(parsed[view.input], ((0, 0), (0, lacking), (0, 0)), constant_values=np.nan)
        return self.answer(*(parsed[view.input] for view in self.schema.views))

    def describe(self, request: tf.Tensor) -> Outputs:
        return {"schema": tf.fill(tf.shape(request), json.dumps(self.description))}


def _feature(view: ViewSchema) -> Any:
    if view.steps:
        return tf.io.FixedLenSequenceFeature((view.width,), tf.float32, allow_missing=True, default_value=np.nan)
    shape = (*view.size, view.width)
    return tf.io.FixedLenFeature(shape, tf.float32, np.full(shape, np.nan, "float32"))


def _in_float32(model: SAMVModel) -> Any:
    """Servers and devices compute in float32 on one device, however the model was trained."""
    config = model.get_config()
    text = json.dumps(config["own_encoders"])
    in_float32 = re.sub(r'"mixed_b?float16"', '"float32"', text)
    if config["dtype"] == "float32" and in_float32 == text and model.distribute_strategy.num_replicas_in_sync == 1:
        return model
    for stored in (config, *(layer["config"] for layer in config["own_layers"].values())):
        stored["dtype"] = "float32"
    twin = SAMVModel.from_config(config | {"own_encoders": json.loads(in_float32)})
    copy_weights(model, twin)
    return twin

"""The functions that an export holds. docs/deployment.md lists their inputs and outputs."""

import json
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from samv_data.errors import InputError
from samv_data.schema import ViewSchema
from samv_keras.export.portable import portable_model
from samv_keras.masking import where_present
from samv_keras.model.model import SAMVModel, check_model

FORMAT_VERSION = 2

Outputs = dict[str, tf.Tensor]
Signature = tuple[Callable[..., Outputs], list[tf.TensorSpec]]


class Signatures:
    """Every signature of one model. Each tensor has the batch as its first axis, as a server's batching demands.

    Attributes:
        network: The model up to its predictions and its attention, under their exported names. It has no optimizer.
        description: The export's schema.
    """

    def __init__(self, model: SAMVModel, with_text: bool) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("Exports need Keras's TensorFlow backend. Save the model, and export it under that one.")
        self.model = portable_model(check_model(model))
        self.with_text = with_text
        self.schema = self.model.schema
        self.input_specs = [tf.TensorSpec((None, *view.shape), tf.float32, view.input) for view in self.schema.views]
        network = self.model.network
        self._calibrations = [output.output_layer.get_calibration() for output in network.outputs]
        tensors = {output.output_layer.name: output.predictions for output in network.outputs}
        if network.backbone.attention is not None:
            tensors["attention"] = network.backbone.attention
        self.network = network.submodel(tensors)
        self.description = {"format_version": FORMAT_VERSION, **self.schema.to_dict(), "outputs": sorted(tensors)}

    def by_name(self) -> dict[str, Signature]:
        present = tf.TensorSpec((None, len(self.input_specs)), tf.float32, "present")
        signatures: dict[str, Signature] = {
            "serving_default": (self.predict, self.input_specs),
            "masked": (self.predict_masked, [*self.input_specs, present]),
        }
        if self.with_text:
            signatures["examples"] = self.predict_examples, [tf.TensorSpec((None,), tf.string, "examples")]
            signatures["metadata"] = self.describe, [tf.TensorSpec((None,), tf.float32, "request")]
        return signatures

    def predict(self, *views: tf.Tensor) -> Outputs:
        tensors = dict(self.network(dict(zip(self.schema.names, views, strict=True)), training=False))
        for output, calibration in zip(self.model.network.outputs, self._calibrations, strict=True):
            decisions = output.head.export_outputs(tensors[output.output_layer.name], calibration, self.with_text)
            tensors |= {output.prefix + name: tensor for name, tensor in decisions.items()}
        return tensors

    def predict_masked(self, *inputs: tf.Tensor) -> Outputs:
        *views, present = inputs
        return self.predict(*(where_present(present[:, index] > 0.5, view) for index, view in enumerate(views)))

    def predict_examples(self, examples: tf.Tensor) -> Outputs:
        parsed = tf.io.parse_example(examples, {view.input: _feature_spec(view) for view in self.schema.views})
        for view in self.schema.views:
            if view.steps:  # If no example has the view, it has no steps, and needs some.
                n_padding = view.steps * tf.cast(tf.shape(parsed[view.input])[1] == 0, tf.int32)
                padding = ((0, 0), (0, n_padding), (0, 0))
                parsed[view.input] = tf.pad(parsed[view.input], padding, constant_values=np.nan)
        return self.predict(*(parsed[view.input] for view in self.schema.views))

    def describe(self, request: tf.Tensor) -> Outputs:
        return {"schema": tf.fill(tf.shape(request), json.dumps(self.description))}


def _feature_spec(view: ViewSchema) -> tf.io.FixedLenFeature | tf.io.FixedLenSequenceFeature:
    if view.steps:
        return tf.io.FixedLenSequenceFeature((view.width,), tf.float32, allow_missing=True, default_value=np.nan)
    shape = (*view.size, view.width)
    return tf.io.FixedLenFeature(shape, tf.float32, np.full(shape, np.nan, "float32"))

"""A model as servers and devices run it, however it was trained: in float32, on one device, and without cuDNN."""

import json
import re

import keras

from samv_keras.model.serialization import copy_weights, from_stored
from samv_keras.sublayers import all_layers

MIXED_POLICY = re.compile(r'"mixed_b?float16"')


def portable_model(model: keras.Model) -> keras.Model:
    """The model itself if it needs no change, and else a changed copy."""
    is_float32 = not any(layer.dtype_policy.name.startswith("mixed") for layer in all_layers(model))
    if is_float32 and model.distribute_strategy.num_replicas_in_sync == 1 and not _cudnn_layers(model):
        return model

    stored = keras.saving.serialize_keras_object(model)
    copy = from_stored(json.loads(MIXED_POLICY.sub('"float32"', json.dumps(stored))))
    copy_weights(model, copy)
    for layer in _cudnn_layers(copy):
        layer.use_cudnn = False
    return copy


def _cudnn_layers(model: keras.Model) -> list[keras.layers.Layer]:
    """GRUs and LSTMs. Wherever a GPU is visible Keras traces them as CudnnRNNV3, even if the CPU is the device."""
    return [layer for layer in all_layers(model) if getattr(layer, "use_cudnn", False)]

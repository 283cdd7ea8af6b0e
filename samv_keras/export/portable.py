"""A model as servers and devices run it, however it was trained: in float32, on one device, and without cuDNN."""

import json
import re

import keras

from samv_keras.model.model import SAMVModel
from samv_keras.model.serialization import copy_weights
from samv_keras.sublayers import all_layers


def portable_model(model: SAMVModel) -> SAMVModel:
    """The model itself if it needs no change, and else a changed copy."""
    config = model.get_config()
    encoders = json.dumps(config["own_encoders"])
    float32_encoders = re.sub(r'"mixed_b?float16"', '"float32"', encoders)
    is_float32 = config["dtype"] == "float32" and float32_encoders == encoders
    if is_float32 and model.distribute_strategy.num_replicas_in_sync == 1 and not _cudnn_layers(model):
        return model

    for stored in (config, *(layer["config"] for layer in config["own_layers"].values())):
        stored["dtype"] = "float32"
    copy = SAMVModel.from_config(config | {"own_encoders": json.loads(float32_encoders)})
    copy_weights(model, copy)
    for layer in _cudnn_layers(copy):
        layer.use_cudnn = False
    return copy


def _cudnn_layers(model: SAMVModel) -> list[keras.layers.Layer]:
    """GRUs and LSTMs. Wherever a GPU is visible Keras traces them as CudnnRNNV3, even if the CPU is the device."""
    return [layer for layer in all_layers(model) if getattr(layer, "use_cudnn", False)]

"""python -m benchmarks.speed SET: an epoch of `fit`, with validation, beside the same network in other hands.

The rivals are plain Keras, plain Keras with XLA and a whole epoch in one call, and PyTorch if it is installed.
KERAS_BACKEND chooses the backend.
"""

import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

import samv_keras as samv
from benchmarks.common import SETS, dense, epoch_seconds, load, report

EPOCHS = {"leaves": 16, "handwritten": 6, "cornell": 10, "bbc": 4}
ROUNDS = 2  # The rivals take turns, since a shared machine's speed drifts.
ATTENTION_UNITS = 300
TORCH = Path(__file__).parents[1] / ".venv-torch" / "bin" / "python"

Arrays = tuple[dict[str, np.ndarray], np.ndarray]  # The views and the labels.


class HopPenalty(keras.layers.Layer):
    def call(self, weights: keras.KerasTensor) -> keras.KerasTensor:
        overlap = ops.einsum("bvi,bvj->bij", weights, weights) - ops.eye(weights.shape[-1])
        self.add_loss(1e-4 * ops.mean(ops.sum(overlap**2, axis=(1, 2))))
        return weights


def dense_block(*widths: int) -> keras.Sequential:
    layers = []
    for width in widths:
        layers += [keras.layers.Dense(width, "relu"), keras.layers.Dropout(0.5)]
    return keras.Sequential(layers)


def plain_keras(
    views: dict[str, np.ndarray],
    units: tuple[int, ...],
    classes: int,
    d_s: int = ATTENTION_UNITS,
    **compile_options: int | bool,
) -> keras.Model:
    """The paper's network, from Keras's own layers."""
    inputs = {name: keras.Input((view.shape[1],), name=name) for name, view in views.items()}
    codes = ops.stack([dense_block(*units)(x) for x in inputs.values()], axis=1)
    hidden = keras.layers.Dense(d_s, "tanh", use_bias=False)(codes)
    scores = keras.layers.Dense(len(views), use_bias=False)(hidden)
    attention = HopPenalty()(ops.softmax(scores, axis=1))
    fused = keras.layers.Flatten()(keras.layers.Dot(axes=1)([attention, codes]))
    model = keras.Model(inputs, keras.layers.Dense(classes, "softmax")(dense_block(512)(fused)))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], **compile_options)
    return model


def torch_epoch_seconds(name: str, train: Arrays, validation: Arrays, scratch: Path) -> list[float]:
    """The later epochs of the PyTorch rival, which runs in an environment of its own."""
    _, _, units, batch_size = SETS[name]
    validation_views = {f"held_{view}": values for view, values in validation[0].items()}
    arrays: dict[str, Any] = {"y": train[1], "held_y": validation[1], **train[0], **validation_views}
    np.savez(scratch / "data.npz", **arrays)
    script = Path(__file__).with_name("torch_rival.py")
    command = [TORCH, script, scratch / "data.npz", EPOCHS[name], batch_size, *units]
    output = subprocess.check_output([str(part) for part in command], text=True)
    return [float(seconds) for seconds in output.split()[1:]]


def epoch_work(name: str, model: keras.Model, train: Arrays, validation: Arrays) -> dict[str, float]:
    """The least arithmetic and memory traffic that an epoch needs."""
    _, _, units, batch_size = SETS[name]
    views, train_rows, validation_rows = train[0], len(train[1]), len(validation[1])
    weights = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    first_layer_weights = units[0] * sum(view.shape[1] for view in views.values())
    # The attention's weights are used once for each view.
    products = weights + (len(views) - 1) * ATTENTION_UNITS * (units[-1] + len(views))
    # Two operations a product going forward, and four going back, or two in a first layer.
    operations = train_rows * (6 * products - 2 * first_layer_weights) + validation_rows * 2 * products
    # Adam must read and write each weight and its two moments, and the forward pass must read the weight.
    traffic = math.ceil(train_rows / batch_size) * 7 * 4 * weights
    return {"gflop": operations / 1e9, "gigabytes": traffic / 1e9}


def main(name: str, scratch: Path) -> None:
    _, _, units, batch_size = SETS[name]
    train_data, validation_data, _ = load(name).split(seed=0)
    train: Arrays = dense(train_data), np.asarray(train_data.y)
    validation: Arrays = dense(validation_data), np.asarray(validation_data.y)
    options = {"validation_data": validation, "batch_size": batch_size, "epochs": EPOCHS[name]}

    classes = len(train_data.classes)
    steps = math.ceil(len(train_data) / batch_size)
    models = {
        "plain": plain_keras(train[0], units, classes),
        "plain_xla": plain_keras(train[0], units, classes, jit_compile=True, steps_per_execution=steps),
        "ours": samv.build_model(train_data, "paper", encoder_units=units, seed=0),
    }
    first_epoch: dict[str, float] = {}
    later_epochs: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for rival, model in models.items():
            seconds = epoch_seconds(model, *train, **options)
            first_epoch.setdefault(rival, seconds[0])
            later_epochs[rival].extend(seconds[1:])
        if TORCH.exists():
            later_epochs["torch"].extend(torch_epoch_seconds(name, train, validation, scratch))
    epoch = {rival: float(np.median(seconds)) for rival, seconds in later_epochs.items()}
    hundred_epochs = {rival: first_epoch[rival] + 99 * epoch[rival] for rival in models}

    second_model = samv.build_model(train_data, "paper", encoder_units=units, seed=1, learning_rate=1e-4)
    report(
        **{f"{rival}_ms": 1e3 * seconds for rival, seconds in epoch.items()},
        first_epoch_s=first_epoch["ours"],
        plain_first_epoch_s=first_epoch["plain"],
        plain_xla_first_epoch_s=first_epoch["plain_xla"],
        gain_over_100_epochs=hundred_epochs["plain"] / hundred_epochs["ours"],
        second_models_first_epoch_s=epoch_seconds(second_model, *train, **options | {"epochs": 1})[0],
        **epoch_work(name, second_model, train, validation),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))

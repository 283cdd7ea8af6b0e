"""An epoch of `fit`, with validation, beside the same network in plain Keras and in PyTorch."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

import samv_keras as samv
from benchmarks.common import SETS, dense, epoch_seconds, load, report

EPOCHS = {"leaves": 16, "handwritten": 6, "cornell": 10, "bbc": 4}
ROUNDS = 2  # The three take turns, since a shared machine's speed drifts.
TORCH = Path(__file__).parents[1] / ".venv-torch" / "bin" / "python"


class HopPenalty(keras.layers.Layer):
    def call(self, weights: Any) -> Any:
        gram = ops.einsum("bvi,bvj->bij", weights, weights) - ops.eye(weights.shape[-1])
        self.add_loss(1e-4 * ops.mean(ops.sum(gram**2, axis=(1, 2))))
        return weights


def plain_keras(views: dict[str, np.ndarray], units: tuple[int, ...], classes: int, d_s: int = 300) -> keras.Model:
    def block(*widths: int) -> keras.Sequential:
        pairs = ((keras.layers.Dense(width, "relu"), keras.layers.Dropout(0.5)) for width in widths)
        return keras.Sequential([layer for pair in pairs for layer in pair])

    inputs = {name: keras.Input((view.shape[1],), name=name) for name, view in views.items()}
    z = ops.stack([block(*units)(x) for x in inputs.values()], axis=1)
    scores = keras.layers.Dense(len(views), use_bias=False)(keras.layers.Dense(d_s, "tanh", use_bias=False)(z))
    fused = keras.layers.Dot(axes=1)([HopPenalty()(ops.softmax(scores, axis=1)), z])
    model = keras.Model(inputs, keras.layers.Dense(classes, "softmax")(block(512)(keras.layers.Flatten()(fused))))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def main(name: str, scratch: Path) -> None:
    _, _, units, batch = SETS[name]
    train, validation, _ = load(name).split(seed=0)
    x, held = dense(train), dense(validation)
    arrays: dict[str, Any] = {"y": train.y, "held_y": validation.y, **x, **{f"held_{key}": held[key] for key in held}}
    np.savez(scratch / "data.npz", **arrays)
    rival = [TORCH, Path(__file__).with_name("torch_rival.py"), scratch / "data.npz", EPOCHS[name], batch, *units]
    options = {"validation_data": (held, validation.y), "batch_size": batch, "epochs": EPOCHS[name]}
    models = plain_keras(x, units, len(train.classes)), samv.build_model(train, "paper", encoder_units=units, seed=0)
    rounds, torch = [], []
    for _ in range(ROUNDS):
        rounds.append([epoch_seconds(model, x, train.y, **options) for model in models])
        torch += subprocess.check_output(list(map(str, rival)), text=True).split()[1:]
    plain_first, first = np.array(rounds)[0, :, 0]
    plain, ours = np.median(np.array(rounds)[:, :, 1:], axis=(0, 2))
    second = samv.build_model(train, "paper", encoder_units=units, seed=1, learning_rate=1e-4)
    weights = sum(int(np.prod(weight.shape)) for weight in second.trainable_weights)
    # Two operations a weight and row going forward, and four going back, or two in a first layer.
    first_layers = units[0] * sum(view.shape[1] for view in x.values())
    products = weights + (len(x) - 1) * 300 * (units[-1] + len(x))
    report(
        ours_ms=1e3 * ours,
        plain_ms=1e3 * plain,
        torch_ms=1e3 * float(np.median(np.array(torch, float))),
        first_epoch_s=first,
        plain_first_epoch_s=plain_first,
        gain_over_100_epochs=(plain_first + 99 * plain) / (first + 99 * ours),
        second_models_first_epoch_s=epoch_seconds(second, x, train.y, **options | {"epochs": 1})[0],
        gflop=(len(train) * (6 * products - 2 * first_layers) + len(validation) * 2 * products) / 1e9,
        # Adam must read and write each weight and its two moments, and the forward pass must read the weight.
        gigabytes=-(-len(train) // batch) * 7 * 4 * weights / 1e9,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))

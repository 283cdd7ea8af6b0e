"""Small data and small models that many tests share."""

import socket
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest

import samv_keras as samv
from samv_keras.model.config import Config

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
# Models of one shape share a compiled step, so tests keep to these options and to `make_data` where they can.
TINY = {"encoder_units": (8,), "attention_units": 4, "head_units": 8, "distill_epochs": 0, "seed": 0}
DISTILLED = TINY | {"distill_epochs": 4, "learning_rate": 0.01}
# A quarter of the default network's ops, and so of its time to trace, compile and export. For tests of something else.
LEAN = {"second_scaling": False, "robust_scaling": False, "linear_path": False, "trust": False}
LEAN_FLAGS = [f"--set={name}=false" for name in LEAN]
FUSIONS = ["attention", "max", "mean", "weighted_sum", "concat", "hard"]
EXTENDED = [pytest.mark.slow, pytest.mark.extended]  # For further cases of a test whose first case CI runs.


def make_views(rows=60, names="zam", width=4, absent=0.0, seed=0):
    """Views of one width, in no alphabetical order, whose means depend on the class. Every sample keeps a view."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % 3)
    kept = rng.integers(len(names), size=rows)
    views = {}
    for index, name in enumerate(names):
        centres = 3 * np.random.default_rng(index).normal(size=(3, width))
        views[name] = ((centres[y] + rng.normal(size=(rows, width))) * (index + 1) + 10 * index).astype("float32")
        views[name][(rng.random(rows) < absent) & (kept != index)] = np.nan
    return views, y


def make_data(**options):
    views, y = make_views(**options)
    return samv.MultiViewData(views, np.array(["cat", "dog", "eel"])[y])


def tiny_model(data, **options):
    return samv.build_model(data, **{**TINY, **options})


def lean_model(data, **options):
    return tiny_model(data, **LEAN | options)


def tiny_config(**options):
    return Config.of(**{**TINY, **options})


def estimator_options(options):
    """The same options as an estimator's keywords."""
    return {"random_state" if name == "seed" else name: value for name, value in options.items()}


def without_report():
    """A block, or a function, whose runs have no explanation or report. Those take most of a tiny run's time."""
    return mock.patch("samv_keras.runs.writing._write_explanation_and_report", new=lambda *_: None)


def warnings_of(function, *arguments):
    """All that it warns of, as one text."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        function(*arguments)
    return " ".join(str(warning.message) for warning in caught if issubclass(warning.category, UserWarning))


def record_calls(monkeypatch, module, name):
    """Returns a list that gets the positional arguments of each call of this function, which still runs."""
    calls, function = [], getattr(module, name)

    def recording(*arguments, **keywords):
        calls.append(arguments)
        return function(*arguments, **keywords)

    monkeypatch.setattr(module, name, recording)
    return calls


def call_eagerly(model, x):
    """Probabilities without the cost of tracing `predict`."""
    return keras.ops.convert_to_numpy(model(x))


def assert_same_weights(first, second, tolerance=0.0):
    for ours, theirs in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def run_python(code, *arguments, cwd=ROOT, env=None):
    code = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n" + code  # As in conftest.py.
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=env
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class EveryBatch(keras.callbacks.Callback):
    """Sends `fit` to Keras's own loop."""

    def __init__(self):
        super().__init__()
        self.batches = 0

    def on_train_batch_end(self, batch, logs=None):
        self.batches += 1

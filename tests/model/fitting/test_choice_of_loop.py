"""What the compiled loop serves, and what it leaves to Keras's own."""

import keras
import keras_tuner
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism

import samv_keras as samv
from samv_keras.model.fitting.hooks import needs_every_batch
from tests.helpers import EveryBatch, assert_same_weights, call_eagerly, tiny_model
from tests.model.fitting.common import DATA, OPTIONS, QUICK_TO_COMPILE, VALIDATION, X, Y, fit_compiled


def test_stock_callbacks_work_in_the_compiled_loop(tmp_path, capsys):
    model, snapshots = tiny_model(DATA), []
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: snapshots.append(call_eagerly(model, X))),
        keras.callbacks.EarlyStopping("val_loss", mode="max", patience=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.TensorBoard(tmp_path / "board"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TerminateOnNaN(),
    ]
    history = fit_compiled(model, validation_data=VALIDATION, epochs=50, callbacks=callbacks, verbose=1)
    assert history.epoch == [0, 1, 2]
    np.testing.assert_array_equal(call_eagerly(model, X), snapshots[0])
    np.testing.assert_array_equal(call_eagerly(keras.models.load_model(tmp_path / "3.keras"), X), snapshots[2])
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 4
    assert list((tmp_path / "board" / "validation").iterdir())
    assert "val_penalty" in capsys.readouterr().out


def test_terminate_on_nan_stops_the_compiled_loop():
    history = fit_compiled(tiny_model(DATA, learning_rate=1e30), epochs=9, callbacks=[keras.callbacks.TerminateOnNaN()])
    assert history.epoch == [0]


def test_callbacks_that_need_every_batch_are_recognised(tmp_path):
    callbacks = [
        EveryBatch(),
        keras.callbacks.LambdaCallback(on_train_batch_end=print),
        keras.callbacks.BackupAndRestore(tmp_path),
        keras.callbacks.ModelCheckpoint(tmp_path / "x.keras", save_freq=3),
        keras.callbacks.TensorBoard(tmp_path, update_freq=2),
    ]
    assert all(map(needs_every_batch, callbacks))


def test_a_stock_tuner_takes_the_compiled_loop(tmp_path):
    built = []

    def build(hp):
        built.append(tiny_model(DATA, learning_rate=hp.Choice("rate", [0.01, 0.02])))
        return built[-1]

    tuner = keras_tuner.GridSearch(build, "val_accuracy", directory=tmp_path)
    tuner.search(X, Y, validation_data=VALIDATION, **OPTIONS)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 2
    assert (int(built[-1].optimizer.iterations.numpy()), built[-1].train_function) == (15, None)


class NeedsPython(keras.layers.Layer):
    def call(self, z, mask=None):
        return z * tf.ensure_shape(tf.numpy_function(lambda: np.float32(2), [], tf.float32), ())

    def compute_output_shape(self, shape):
        return shape


def test_an_op_that_xla_lacks_takes_keras_loop_without_xla_even_on_a_gpu(monkeypatch):
    with monkeypatch.context() as patch:
        gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
        patch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
        model = tiny_model(DATA, **QUICK_TO_COMPILE | {"fusion": NeedsPython})
    assert model.jit_compile
    with pytest.warns(UserWarning, match="XLA cannot compile"):
        model.fit(DATA[:32], **OPTIONS)
    assert int(model.optimizer.iterations.numpy()) == 12
    np.testing.assert_allclose(model.predict(X, verbose=0), call_eagerly(model, X), atol=1e-6)


@pytest.fixture
def keras_fit_calls(monkeypatch):
    """For each call of Keras's own `fit`, whether it would have used XLA. It takes no step."""
    calls = []
    monkeypatch.setattr(keras.Model, "fit", lambda model, *_, **__: calls.append(model.jit_compile))
    return calls


def test_op_determinism_takes_keras_loop_without_xla(keras_fit_calls):
    model = tiny_model(DATA)
    model.jit_compile = True  # As on a GPU.
    tf.config.experimental.enable_op_determinism()
    try:
        model.fit(DATA)
    finally:
        disable_op_determinism()
    assert keras_fit_calls == [False]


def test_a_model_or_layer_that_declines_xla_takes_keras_loop(keras_fit_calls):
    model = tiny_model(DATA)
    model.get_layer("z_encoder").dropout_layers[0].supports_jit = False
    model.fit(DATA)
    model = tiny_model(DATA)
    model.compile("sgd", model.loss, jit_compile=False)
    model.fit(DATA)
    assert keras_fit_calls == [False, False]


def test_a_generator_trains_for_the_steps_asked():
    model = tiny_model(DATA)
    model.run_eagerly = True
    model.fit(((X, Y) for _ in range(9)), steps_per_epoch=2, epochs=2, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 4


def test_a_stream_gives_the_model_that_arrays_give():
    stream = tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)
    streamed, in_memory = tiny_model(stream), tiny_model(DATA, trust=False)
    streamed.run_eagerly = True
    streamed.fit(stream, validation_data=stream, epochs=3, verbose=0)
    fit_compiled(in_memory, shuffle=False)
    assert streamed.schema == in_memory.schema
    assert_same_weights(streamed, in_memory, 2e-6)
    with pytest.raises(samv.InputError, match=r"\.batch\(\)"):
        tiny_model(stream.unbatch())
    with pytest.raises(samv.InputError, match="repeats for ever"):
        tiny_model(stream.repeat())
    with pytest.raises(samv.InputError, match="Unknown view 'q'"):
        in_memory.predict(stream.map(lambda x, y: {**x, "q": x["z"]}))


@pytest.mark.slow
def test_mixed_precision_trains_and_reloads_as_it_was(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = tiny_model(
            samv.MultiViewData({name: view * 1e6 for name, view in X.items()}, Y), schedule="cosine", **QUICK_TO_COMPILE
        )
    finally:
        keras.config.set_dtype_policy("float32")
    large_values = {name: view[:32] * 1e6 for name, view in X.items()}
    losses = fit_compiled(model, large_values, Y[:32], epochs=30).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "mixed.keras")
    loaded = keras.models.load_model(tmp_path / "mixed.keras")
    assert loaded.get_layer("z_encoder").compute_dtype == "float16"
    np.testing.assert_array_equal(call_eagerly(loaded, large_values), call_eagerly(model, large_values))

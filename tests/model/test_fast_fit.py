"""The compiled loop beside Keras's own."""

import gc
import weakref

import keras
import keras_tuner
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

import samv_keras as samv
from samv_keras.model.fitting import chunks, compiled
from samv_keras.model.fitting.fingerprint import fingerprint
from samv_keras.model.fitting.hooks import needs_every_batch
from tests.helpers import EveryBatch, assert_same_weights, call_eagerly, make_views, tiny_model
from tests.own_layers import GatedSum

X, Y = make_views(rows=37, names="za", absent=0.2)
DATA = samv.MultiViewData(X, Y)
WEIGHTS = np.linspace(0.2, 2, 37)
VALIDATION = make_views(rows=21, names="za", absent=0.2, seed=1)
QUIET = {"batch_size": 8, "epochs": 3, "verbose": 0}


def fit_fast(model, *data, **options):
    history = model.fit(*(data or (X, Y)), **{**QUIET, **options})
    assert model.train_function is None, "Keras's own loop ran"
    return history


def own_loss(y, probabilities):
    """Not a mean over samples, so it shows any change in how rows are batched."""
    return keras.ops.max(keras.losses.sparse_categorical_crossentropy(y, probabilities))


def with_own_parts(model):
    model.get_layer("z_encoder").trainable = False
    schedule = keras.optimizers.schedules.ExponentialDecay(0.1, 3, 0.5)
    optimizer = keras.optimizers.SGD(schedule, momentum=0.9, clipnorm=1, use_ema=True)
    model.compile(
        optimizer, own_loss, metrics=[keras.metrics.SparseTopKCategoricalAccuracy(2)], weighted_metrics=["acc"]
    )


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (None, {"validation_data": VALIDATION, "initial_epoch": 1, "epochs": 5, "validation_freq": 2}),
        (None, {"class_weight": {0: 3.0, 1: 1.0, 2: 0.5}, "validation_data": (*VALIDATION, WEIGHTS[:21])}),
        (None, {"sample_weight": WEIGHTS, "validation_split": 0.2}),
        (with_own_parts, {"validation_data": VALIDATION}),
    ],
)
def test_weights_and_history_equal_those_of_a_plain_keras_model(change, options):
    ours, twin = (tiny_model(DATA, dropout=0, penalty=0.5) for _ in range(2))
    plain = keras.Model(twin.input, twin.output)
    plain.compile("adam", twin.loss, metrics=["accuracy"])
    for model in (ours, plain) if change else ():
        change(model)
    found = fit_fast(ours, shuffle=False, **options)
    expected = plain.fit(X, Y, shuffle=False, **{**QUIET, **options})
    assert_same_weights(ours, plain, 2e-6)
    assert found.epoch == expected.epoch
    assert found.params == expected.params
    assert {name for name in found.history if "penalty" not in name} == set(expected.history)
    for name, values in expected.history.items():
        np.testing.assert_allclose(found.history[name], values, atol=1e-5)


def test_both_loops_agree_with_dropout_and_shuffling_and_over_several_calls():
    fast, slow, counter = tiny_model(DATA), tiny_model(DATA), EveryBatch()
    fit_fast(fast, epochs=1)
    fit_fast(fast, epochs=2)
    slow.fit(DATA, callbacks=[counter], **QUIET)
    assert counter.batches == 15
    assert_same_weights(fast, slow, 2e-6)
    unshuffled = tiny_model(DATA)
    fit_fast(unshuffled, shuffle=False)
    assert not np.allclose(call_eagerly(unshuffled, X), call_eagerly(fast, X), atol=1e-5)


def test_sparse_views_in_several_chunks_train_as_dense_ones(monkeypatch):
    dense = tiny_model(DATA)
    fit_fast(dense, validation_data=VALIDATION)
    monkeypatch.setattr(chunks, "MOST_DENSE_CELLS", 1)
    monkeypatch.setattr(chunks, "MOST_STEPS", 3)
    sparse = tiny_model(DATA)
    history = fit_fast(sparse, {name: scipy.sparse.csr_array(view) for name, view in X.items()}, Y)
    assert_same_weights(sparse, dense, 2e-6)
    np.testing.assert_allclose(history.history["loss"], dense.history.history["loss"], atol=1e-6)


def test_another_seed_fold_or_rate_shares_the_program_but_not_the_weights(monkeypatch):
    first = tiny_model(DATA)
    fit_fast(first)
    before = call_eagerly(first, X)
    monkeypatch.setattr(compiled, "Program", None)
    second, expected = (tiny_model(DATA[:29], seed=1, learning_rate=0.03) for _ in range(2))
    fit_fast(second, DATA[:29])
    expected.fit(DATA[:29], callbacks=[EveryBatch()], **QUIET)
    assert_same_weights(second, expected, 1e-5)
    np.testing.assert_array_equal(call_eagerly(first, X), before)


def test_a_shared_program_outlives_its_first_model_without_keeping_its_weights():
    first = tiny_model(DATA, head_units=9)
    fit_fast(first, DATA[:32])
    expected, storage = call_eagerly(first, X), first.get_layer("head").hidden.kernel.value.handle
    del first
    gc.collect()
    second = tiny_model(DATA, head_units=9)
    fit_fast(second, DATA[:32])
    np.testing.assert_array_equal(call_eagerly(second, X), expected)
    assert tf.raw_ops.ReadVariableOp(resource=storage, dtype=tf.float32).shape == (0,)


def regularise(model):
    model.get_layer("head").hidden.kernel.regularizer = keras.regularizers.L2(1.0)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model.get_layer("fusion"), "penalty", 9.0),
        lambda model: setattr(model.get_layer("head").hidden_dropout, "rate", 0.8),
        lambda model: setattr(model.get_layer("a_encoder"), "trainable", False),
        lambda model: model.compile(keras.optimizers.Adam(beta_1=0.1), model.loss, metrics=["accuracy"]),
        lambda model: model.compile("adam", own_loss, metrics=["accuracy"]),
        regularise,
    ],
)
def test_a_changed_model_does_not_share_a_program(change):
    same, changed = tiny_model(DATA), tiny_model(DATA, seed=5)
    assert fingerprint(same) == fingerprint(changed) is not None
    change(changed)
    assert fingerprint(same) != fingerprint(changed)


def test_compile_drops_the_old_program_and_the_model_can_be_freed():
    model = tiny_model(DATA, fusion=GatedSum)
    fit_fast(model, DATA[:32])
    model.get_layer("z_encoder").trainable = False
    frozen = model.get_layer("z_encoder").get_weights()
    model.compile(keras.optimizers.SGD(0.1), model.loss)
    fit_fast(model, DATA[:32])
    assert int(model.optimizer.iterations.numpy()) == 12
    np.testing.assert_array_equal(model.get_layer("z_encoder").get_weights()[0], frozen[0])
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_stock_callbacks_work_on_the_fast_path(tmp_path, capsys):
    model, snapshots = tiny_model(DATA), []
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: snapshots.append(call_eagerly(model, X))),
        keras.callbacks.EarlyStopping("val_loss", mode="max", patience=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.TensorBoard(tmp_path / "board"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TerminateOnNaN(),
    ]
    history = fit_fast(model, validation_data=VALIDATION, epochs=50, callbacks=callbacks, verbose=1)
    assert history.epoch == [0, 1, 2]
    np.testing.assert_array_equal(call_eagerly(model, X), snapshots[0])
    np.testing.assert_array_equal(call_eagerly(keras.models.load_model(tmp_path / "3.keras"), X), snapshots[2])
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 4
    assert list((tmp_path / "board" / "validation").iterdir())
    assert "val_penalty" in capsys.readouterr().out


def test_terminate_on_nan_stops_the_fast_path():
    history = fit_fast(tiny_model(DATA, learning_rate=1e30), epochs=9, callbacks=[keras.callbacks.TerminateOnNaN()])
    assert history.epoch == [0]


def test_callbacks_that_need_every_batch_are_recognised(tmp_path):
    needy = [
        EveryBatch(),
        keras.callbacks.LambdaCallback(on_train_batch_end=print),
        keras.callbacks.BackupAndRestore(tmp_path),
        keras.callbacks.ModelCheckpoint(tmp_path / "x.keras", save_freq=3),
        keras.callbacks.TensorBoard(tmp_path, update_freq=2),
    ]
    assert all(map(needs_every_batch, needy))


def test_a_stock_tuner_takes_the_fast_path(tmp_path):
    built = []

    def build(hp):
        built.append(tiny_model(DATA, learning_rate=hp.Choice("rate", [0.01, 0.02])))
        return built[-1]

    tuner = keras_tuner.GridSearch(build, "val_accuracy", directory=tmp_path)
    tuner.search(X, Y, validation_data=VALIDATION, **QUIET)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 2
    assert (int(built[-1].optimizer.iterations.numpy()), built[-1].train_function) == (15, None)


class NeedsPython(keras.layers.Layer):
    def call(self, z, mask=None):
        return z * tf.ensure_shape(tf.numpy_function(lambda: np.float32(2), [], tf.float32), ())

    def compute_output_shape(self, shape):
        return shape


def test_an_op_that_xla_lacks_takes_keras_loop():
    model = tiny_model(DATA, fusion=NeedsPython)
    with pytest.warns(UserWarning, match="XLA cannot compile"):
        model.fit(DATA, **QUIET)
    assert int(model.optimizer.iterations.numpy()) == 15


def test_jit_compile_false_and_a_generator_take_keras_loop():
    model = tiny_model(DATA)
    model.fit(((X, Y) for _ in range(9)), steps_per_epoch=2, epochs=2, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 4
    model.compile("sgd", model.loss, jit_compile=False)
    model.fit(DATA, **QUIET)
    assert model.train_function is not None


def test_a_stream_gives_the_model_that_arrays_give():
    stream = tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)
    streamed, held = tiny_model(stream), tiny_model(DATA)
    streamed.fit(stream, validation_data=stream, epochs=3, verbose=0)
    fit_fast(held, shuffle=False)
    assert streamed.schema == held.schema
    assert_same_weights(streamed, held, 2e-6)
    with pytest.raises(samv.InputError, match=r"\.batch\(\)"):
        tiny_model(stream.unbatch())
    with pytest.raises(samv.InputError, match="repeats for ever"):
        tiny_model(stream.repeat())
    with pytest.raises(samv.InputError, match="Unknown view 'q'"):
        held.predict(stream.map(lambda x, y: {**x, "q": x["z"]}))


def test_mixed_precision_trains_and_reloads_as_it_was(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = tiny_model(samv.MultiViewData({name: view * 1e6 for name, view in X.items()}, Y), schedule="cosine")
    finally:
        keras.config.set_dtype_policy("float32")
    big = {name: view[:32] * 1e6 for name, view in X.items()}
    losses = fit_fast(model, big, Y[:32], epochs=30).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "mixed.keras")
    loaded = keras.models.load_model(tmp_path / "mixed.keras")
    assert loaded.get_layer("z_encoder").compute_dtype == "float16"
    np.testing.assert_array_equal(call_eagerly(loaded, big), call_eagerly(model, big))


def test_a_filled_up_batch_gives_the_penalty_and_reconstruction_of_keras_loop():
    fast, slow = tiny_model(DATA, penalty=0.5), tiny_model(DATA, penalty=0.5)
    rebuilt = [
        samv.pretrain_encoders(model, DATA, 2, callbacks=own) for model, own in ((fast, []), (slow, [EveryBatch()]))
    ]
    np.testing.assert_allclose(rebuilt[0].history["loss"], rebuilt[1].history["loss"], rtol=1e-5)
    found = fit_fast(fast, validation_data=VALIDATION).history
    for name, values in slow.fit(DATA, validation_data=VALIDATION, callbacks=[EveryBatch()], **QUIET).history.items():
        np.testing.assert_allclose(found[name], values, atol=1e-5)


def test_a_regulariser_counts_once_in_the_last_short_batch():
    fast, slow = tiny_model(DATA), tiny_model(DATA)
    for model in (fast, slow):
        regularise(model)
        model.compile(keras.optimizers.SGD(0.1), model.loss, metrics=["accuracy"])
    fit_fast(fast, epochs=1)
    slow.fit(DATA, callbacks=[EveryBatch()], **{**QUIET, "epochs": 1})
    assert_same_weights(fast, slow, 2e-6)

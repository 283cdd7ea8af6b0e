"""What a Keras user expects of a model: cloning, freezing, metrics, tf.data, and one table."""

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import metrics

import samv_keras as samv
from tests.helpers import LEAN, TINY, call_eagerly, estimator_options, lean_model, make_data, make_views, tiny_model

VIEWS, THREE_CLASSES = make_views(absent=0.2)
BINARY = samv.MultiViewData(VIEWS, np.array(["no", "yes"])[THREE_CLASSES % 2])


def test_a_clone_has_its_own_weights_and_the_same_graph():
    encoder = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    model = tiny_model(BINARY, encoder={"a": encoder})
    clone = keras.models.clone_model(model)
    assert clone.compiled and not {*map(id, clone.weights)} & {*map(id, model.weights)}
    clone.set_weights(model.get_weights())
    np.testing.assert_array_equal(clone(VIEWS), model(VIEWS))


def test_frozen_parts_stay_frozen_in_a_file(tmp_path):
    model = tiny_model(BINARY)
    model.get_layer("head").hidden.trainable = False
    model.get_layer("fusion").w_s1.trainable = False
    model.encoder_of("z").trainable = False
    model.encoder_of("z").linear.trainable = True
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert [weight.trainable for weight in loaded.weights] == [weight.trainable for weight in model.weights]
    assert not loaded.get_layer("head").hidden.trainable
    assert len(loaded.optimizer.variables) == len(model.optimizer.variables)


@pytest.mark.filterwarnings("ignore:Early stopping conditioned")  # On the epoch that is not validated.
@pytest.mark.parametrize("as_stream", [False, True])
def test_a_callback_can_watch_the_chosen_metric(as_stream):
    model = lean_model(BINARY, metric="auroc")
    model.run_eagerly = as_stream  # Spares the tracing of Keras's loop.
    validation = BINARY[:40].to_dataset(model.schema) if as_stream else BINARY[:40]
    stopping = keras.callbacks.EarlyStopping("val_auroc", mode="max")
    history = model.fit(
        BINARY, validation_data=validation, epochs=2, validation_freq=2, callbacks=[stopping], verbose=0
    )
    expected = metrics.roc_auc_score(BINARY.y[:40], call_eagerly(model, BINARY[:40])[:, 1])
    assert history.history["val_auroc"] == [pytest.approx(expected)] == [stopping.best]


def test_binary_losses_and_metrics_score_the_second_class(tmp_path):
    model = lean_model(BINARY, penalty=0)
    stock = ["accuracy", "AUC", "binary_accuracy", keras.metrics.Precision(), keras.metrics.F1Score("macro")]
    model.compile("adam", "binary_crossentropy", metrics=stock)
    history = model.fit(BINARY[:32], validation_data=BINARY[:32], verbose=0).history
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    loaded.run_eagerly = True

    y, probability = BINARY.y[:32], call_eagerly(model, BINARY[:32])[:, 1]
    expected = {
        "loss": metrics.log_loss(y, probability),
        "accuracy": metrics.accuracy_score(y, probability > 0.5),
        "binary_accuracy": metrics.accuracy_score(y, probability > 0.5),
        "AUC": pytest.approx(metrics.roc_auc_score(y, probability), abs=0.01),  # Keras's has 200 thresholds.
        stock[3].name: metrics.precision_score(y, probability > 0.5),
        stock[4].name: metrics.f1_score(y, probability > 0.5, average="macro"),
    }
    evaluated = loaded.evaluate(BINARY[:32], return_dict=True, verbose=0)
    for name, value in expected.items():
        value = value if name == "AUC" else pytest.approx(value, abs=1e-5)
        assert history[f"val_{name}"] == [value] and float(evaluated[name]) == value


@pytest.mark.parametrize(
    ("given", "loss"),
    [
        (["bce"], keras.losses.BinaryCrossentropy()),
        ({"probabilities": "hinge"}, keras.losses.Hinge()),
        ("dice", keras.losses.Dice()),
        (keras.losses.Tversky(alpha=0.2), keras.losses.Tversky(alpha=0.2)),
    ],
)
def test_a_binary_loss_works_however_it_is_given(given, loss):
    model = lean_model(BINARY, penalty=0)
    model.compile("adam", given, metrics=["squared_hinge"], run_eagerly=True)
    y, probability = BINARY.y[:, None].astype("float32"), call_eagerly(model, BINARY)[:, 1:]
    expected = [loss(y, probability), keras.losses.SquaredHinge()(y, probability)]
    np.testing.assert_allclose(model.test_on_batch(BINARY), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": keras.losses.BinaryCrossentropy()}, "two classes, and the model has 3. Use 'sparse_categorical"),
        ({"loss": keras.losses.BinaryCrossentropy(from_logits=True)}, "without from_logits"),
        ({"loss": "sparse_categorical_crossentropy", "metrics": ["AUC"]}, "metric='auroc'"),
    ],
)
def test_a_binary_loss_or_metric_that_cannot_apply_gets_advice(arguments, message):
    model = lean_model(make_data())
    model.compile("adam", **arguments)
    with pytest.raises(samv.InputError, match=message):
        model.fit(make_data(), verbose=0)


def test_a_data_set_is_in_the_models_coding_and_a_stream_can_be_told_the_schema():
    clinic = pd.DataFrame({"site": ["west", "east", "north"] * 20, "age": np.arange(60.0)})
    views = {"clinic": clinic, "counts": scipy.sparse.csr_array(VIEWS["a"])}
    labels = pd.DataFrame({"kind": np.array(["cat", "dog", "eel"])[THREE_CLASSES], "dose": np.arange(60) / 7})
    task = {"kind": "classification", "dose": "regression"}
    train = samv.MultiViewData(views, labels, task=task)
    schema = train.infer_schema()

    stream = train.to_dataset(schema, 16, shuffle=True, seed=0)
    streamed = tiny_model(stream, schema=schema, robust_scaling=False)
    in_memory = tiny_model(train, robust_scaling=False)
    assert streamed.schema == in_memory.schema
    for name, predictions in streamed(train).items():
        np.testing.assert_allclose(predictions, in_memory(train)[name], atol=1e-4)
    first, second = (np.concatenate([x["clinic"][:, 1] for x, _ in stream]) for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(60)) and (first != second).any()

    # Alone, these rows would give "west" and "eel" the code 0.
    new_views = {"counts": np.full((1, 4), np.nan), "clinic": clinic[["age", "site"]][:1]}
    new = samv.MultiViewData(new_views, {"kind": ["eel"], "dose": [0.5]}, task=task)
    ((x, y),) = new.to_dataset(schema).as_numpy_iterator()
    assert x["clinic"].tolist() == [[2, 0]] and np.isnan(x["counts"]).all()
    assert (y["kind"].tolist(), y["dose"].tolist()) == ([2], [0.5])
    with pytest.raises(samv.InputError, match="must be a dict"):
        tiny_model(stream.map(lambda x, y: (x, y["kind"])), schema=schema)


WIDE = pd.DataFrame(np.hstack(list(make_views()[0].values())), index=[7] * 60).add_prefix("c")


@pytest.mark.parametrize("table", [WIDE, WIDE.to_numpy()], ids=["by name", "by position"])
def test_a_saved_model_takes_the_wide_table_of_its_estimator(table, tmp_path):
    views = {"z": [8, 9, 10, 11], "a": slice(0, 4), "m": [3, 4, 5, 6]}
    classifier = samv.SAMVClassifier(views=views, epochs=1, **estimator_options(TINY | LEAN)).fit(table, THREE_CLASSES)
    classifier.model_.save(tmp_path / "model.keras")
    given = table.iloc[:, ::-1] if table is WIDE else table
    actual = keras.models.load_model(tmp_path / "model.keras").predict(given, verbose=0)
    np.testing.assert_allclose(actual, classifier.predict_proba(table), atol=1e-6)


def test_one_views_table_is_not_taken_for_two_views_with_the_same_column_names():
    table = WIDE.reset_index(drop=True)
    model = tiny_model(samv.MultiViewData({"rna": table, "copies": -table}, THREE_CLASSES))
    with pytest.raises(samv.InputError, match="Pass a dict"):
        model.predict(table)

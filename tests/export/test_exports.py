import json
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as tflite
from ai_edge_litert.interpreter import Interpreter
from tensorflow_serving.apis import prediction_log_pb2

import samv_keras as samv
from samv_keras.export import saved_model
from samv_keras.export.versions import check_successor
from samv_keras.model.rows import input_rows
from tests.export.cpp_loader import run_in_cpp
from tests.helpers import call_eagerly, lean_model, make_data, run_python, tiny_model
from tests.own_layers import GatedSum, SoftmaxHead

DATA = make_data(absent=0.3)


def requests(model, data):
    """The inputs of both signatures. Those of `masked` hold junk where a view is absent."""
    (views,) = input_rows(model.schema, data).batch()
    plain = {view.input: views[view.name] for view in model.schema.views}
    junk = {
        name: np.where(kept[:, None], x, np.float32(7))
        for (name, x), kept in zip(plain.items(), data.present.T, strict=True)
    }
    return {"serving_default": plain, "masked": {**junk, "present": data.present.astype("float32")}}


def assert_all_agree(model, data, version, file):
    interpreter = Interpreter(str(file.path))
    for signature, inputs in requests(model, data).items():
        np.testing.assert_allclose(
            run_in_cpp(version, signature, inputs)["probabilities"], call_eagerly(model, data), atol=1e-5
        )
        for rows in (slice(None), slice(1)):
            outputs = interpreter.get_signature_runner(signature)(**{name: x[rows] for name, x in inputs.items()})
            np.testing.assert_allclose(outputs["probabilities"], call_eagerly(model, data)[rows], atol=1e-5)
    return set(outputs)


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("options", "weighs"),
    [
        ({"fusion": "max"}, False),
        ({"fusion": "weighted_sum"}, True),  # It runs the code of "mean" too. The next test has "attention".
        ({"fusion": "concat"}, False),
        ({"fusion": GatedSum, "head": SoftmaxHead}, False),
    ],
)
def test_keras_the_cpp_loader_and_litert_agree(options, weighs, tmp_path):
    model = lean_model(DATA, **options)
    version, file = samv.export_saved_model(model, tmp_path, DATA), samv.export_tflite(model, tmp_path / "m.tflite")
    names = assert_all_agree(model, DATA, version, file)
    assert names == {"probabilities", "class_id", *["attention"] * weighs}


def test_awkward_names_agree_too(awkward):
    model = awkward[0]
    assert [view.input for view in model.schema.views] == [
        "gene_expression_log2",
        "view2",
        "view_present",
        "head",
        "Head_5",
    ]
    assert assert_all_agree(*awkward) == {"probabilities", "class_id", "attention", "trust"}


def test_warmup_requests_replay_under_the_cpp_loader_in_any_batch(awkward):
    model, data, version, _ = awkward
    records = tf.data.TFRecordDataset(str(version / "assets.extra" / "tf_serving_warmup_requests"))
    logs = [prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log for record in records]
    assert [log.request.model_spec.signature_name for log in logs] == [
        "serving_default",
        "masked",
        "examples",
        "metadata",
    ]
    for log in logs:
        # The server's batching joins requests along the first axis, and cuts every output along it.
        inputs = {name: np.repeat(tf.make_ndarray(tensor), 3, axis=0) for name, tensor in log.request.inputs.items()}
        outputs = run_in_cpp(version, log.request.model_spec.signature_name, inputs)
        assert set(outputs) == set(log.response.outputs)
        for name, value in outputs.items():
            expected = np.repeat(tf.make_ndarray(log.response.outputs[name]), 3, axis=0)
            assert value.tolist() == expected.tolist() or np.allclose(value, expected, atol=1e-5)
    assert json.loads(outputs["schema"][0])["views"] == model.schema.to_dict()["views"]
    assert not np.isin(tf.make_ndarray(logs[0].request.inputs["view2"]), data.views["基因"]).any()


def test_labels_examples_and_infinity(awkward):
    model, data, version, _ = awkward
    inputs = {
        name: x[:1].copy() for name, x in requests(model, data[data.present.all(axis=1)])["serving_default"].items()
    }
    example = tf.train.Example()
    example.features.feature["view2"].float_list.value.extend(inputs["view2"][0].tolist())
    outputs = run_in_cpp(version, "examples", {"examples": np.array([example.SerializeToString()], object)})
    with pytest.warns(UserWarning, match="not given"):
        expected = model.predict_on_batch({"基因": inputs["view2"]})
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)
    assert (outputs["class_id"][0], outputs["label"][0].decode()) == (
        expected.argmax(),
        model.schema.classes[expected.argmax()],
    )
    predictions = []
    for odd in (np.inf, np.nan):
        inputs["view2"][0, 1] = odd
        predictions.append(run_in_cpp(version, "serving_default", inputs)["probabilities"])
    np.testing.assert_array_equal(*predictions)


@pytest.mark.slow
def test_a_saved_model_needs_tensorflow_alone_and_holds_the_weights_once(tmp_path):
    model = lean_model(DATA, encoder_units=(256, 256))
    model.optimizer.build(model.trainable_variables)
    version = samv.export_saved_model(model, tmp_path)
    assert sum(file.stat().st_size for file in (version / "variables").iterdir()) < 1.05 * 4 * model.count_params()
    code = (
        "import sys; sys.modules.update(samv_keras=None, jax=None, sklearn=None); import tensorflow as tf\n"
        "x = tf.ones((1, 4)); print(tf.saved_model.load(sys.argv[1]).signatures['serving_default'](z=x, a=x, m=x)"
        "['probabilities'].numpy().tolist())"
    )
    expected = call_eagerly(model, {name: np.ones((1, 4)) for name in "zam"})
    np.testing.assert_allclose(json.loads(run_python(code, version)), expected, atol=1e-5)


def test_versions_count_up_and_a_changed_schema_needs_consent(tmp_path):
    model, other = lean_model(DATA), lean_model(make_data(names="az"))
    (tmp_path / ".export.partial" / "variables").mkdir(parents=True)  # As a killed export leaves it.
    assert samv.export_saved_model(model, tmp_path) == tmp_path / "1"
    (tmp_path / "1").rename(tmp_path / "9")
    with pytest.raises(samv.InputError, match=r"the views lost 'm'.*--allow-changes"):
        samv.export_saved_model(other, tmp_path)
    assert samv.export_saved_model(other, tmp_path, allow_changes=True) == tmp_path / "10"
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["10", "9"]
    with pytest.raises(samv.InputError, match="itself a SavedModel"):
        samv.export_saved_model(model, tmp_path / "9")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new["views"].reverse(), "the views are in another order"),
        (lambda new: new["classes"].append("new"), "the classes gained 'new'"),
        (lambda new: new["views"][0]["columns"].reverse(), "columns of view 'Gene.*another order"),
        (lambda new: new["views"][1].update(width=5), "width of view '基因' was 4 and is 5"),
        (lambda new: new["views"][3]["categories"]["site"].pop(), "categories of 'site'.*lost 'south'"),
        (lambda new: new["outputs"].remove("attention"), "outputs lost 'attention'"),
    ],
)
def test_each_change_that_would_break_a_client_is_named(awkward, change, message):
    new = json.loads((awkward[2] / "assets.extra" / "schema.json").read_text())
    check_successor(awkward[2], new)
    change(new)
    with pytest.raises(samv.InputError, match=message):
        check_successor(awkward[2], new)


@pytest.mark.slow
@pytest.mark.extended
def test_two_exports_at_once_get_two_whole_versions(tmp_path, monkeypatch):
    models, seen, save = [lean_model(DATA, seed=seed) for seed in (1, 2)], [], saved_model._save
    together = threading.Barrier(2)

    def watched_save(*arguments):
        save(*arguments)
        seen.append(sum(entry.name.isdigit() for entry in tmp_path.iterdir()))

    def export(model):
        together.wait()
        return samv.export_saved_model(model, tmp_path)

    monkeypatch.setattr(saved_model, "_save", watched_save)
    with ThreadPoolExecutor(2) as pool:
        versions = list(pool.map(export, models))
    assert seen == [0, 1]
    for model, version in zip(models, versions, strict=True):
        outputs = run_in_cpp(version, "serving_default", DATA.views)["probabilities"]
        np.testing.assert_allclose(outputs, call_eagerly(model, DATA), atol=1e-5)


class OtherWhenTraced(keras.layers.Layer):
    def call(self, z, mask=None):
        return z if tf.executing_eagerly() else 1.1 * z


class NoBuiltin(keras.layers.Layer):
    def call(self, z, mask=None):
        return tf.math.bessel_i0e(z)


def test_an_export_that_differs_or_cannot_be_made_leaves_nothing(tmp_path):
    model = lean_model(DATA, fusion=OtherWhenTraced)
    with pytest.raises(samv.InputError, match="differ from the model's"):
        samv.export_saved_model(model, tmp_path)
    with pytest.raises(samv.InputError, match="differ from the model's"):
        samv.export_tflite(model, tmp_path / "m.tflite")
    with pytest.raises(samv.InputError, match=r"builtin ops.*BesselI0e"):
        samv.export_tflite(lean_model(DATA, fusion=NoBuiltin), tmp_path / "m.tflite")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("quantize", "bytes_a_weight", "difference"), [("float16", 2, 1e-3), ("dynamic", 1, 0.03)])
def test_quantized_files_are_small_and_keep_scaling_and_absence(
    awkward, quantize, bytes_a_weight, difference, tmp_path
):
    model, data, _, full = awkward
    export = samv.export_tflite(model, tmp_path / "m.tflite", data, quantize)
    assert export.size == export.path.stat().st_size < full.size - 0.9 * (4 - bytes_a_weight) * 200 * 64
    for signature, inputs in requests(model, data).items():
        outputs = Interpreter(str(export.path)).get_signature_runner(signature)(**inputs)["probabilities"]
        np.testing.assert_allclose(outputs, call_eagerly(model, data), atol=difference)
    before, after = (np.mean(side.argmax(axis=1) == data.y) for side in (call_eagerly(model, data), outputs))
    assert export.accuracy_change == pytest.approx(after - before)
    assert 0 < export.mean_difference <= export.largest_difference < difference


def test_int8_multiplies_only_integers_and_needs_no_nan(awkward, tmp_path):
    model, data, _, full = awkward
    export = samv.export_tflite(model, tmp_path / "m.tflite", data[:20], "int8", calibration_data=data, batch_size=1)
    content = tflite.ModelT.InitFromPackedBuf(export.path.read_bytes(), 0)
    (graph,) = content.subgraphs
    codes = [content.operatorCodes[operator.opcodeIndex].builtinCode for operator in graph.operators]
    products = [
        op for op, code in zip(graph.operators, codes, strict=True) if code == tflite.BuiltinOperator.FULLY_CONNECTED
    ]
    types = {graph.tensors[index].type for op in products for index in (*op.inputs[:2], *op.outputs)}
    assert types == {tflite.TensorType.INT8} and export.size < full.size - 0.9 * 3 * 200 * 64
    assert not any(tensor.shapeSignature is not None and -1 in tensor.shapeSignature for tensor in graph.tensors)

    run, inputs = Interpreter(str(export.path)).get_signature_runner("masked"), requests(model, data)["masked"]
    assert all(np.isfinite(x).all() for x in inputs.values())
    outputs = [run(**{name: x[[row]] for name, x in inputs.items()})["probabilities"][0] for row in range(len(data))]
    np.testing.assert_allclose(outputs, call_eagerly(model, data), atol=0.03)


def test_a_tflite_file_has_builtin_ops_and_the_weights_once(awkward):
    model, _, _, export = awkward
    content = tflite.ModelT.InitFromPackedBuf(export.path.read_bytes(), 0)
    assert all(code.customCode is None for code in content.operatorCodes)
    assert (
        sum(len(buffer.data) for buffer in content.buffers if buffer.data is not None) < 1.2 * 4 * model.count_params()
    )


def test_every_buffer_of_a_tflite_file_is_aligned(awkward):
    content = awkward[3].path.read_bytes()
    start = np.frombuffer(content, "uint8").ctypes.data
    buffers = [buffer.data for buffer in tflite.ModelT.InitFromPackedBuf(content, 0).buffers if buffer.data is not None]
    assert {(data.ctypes.data - start) % 16 for data in buffers if len(data)} == {0}


def test_tflite_refusals(awkward, tmp_path):
    model, data, _, existing = awkward
    with pytest.raises(samv.InputError, match="past the tolerance of 1e-09"):
        samv.export_tflite(
            lean_model(data, encoder_units=(64,)), tmp_path / "m.tflite", data, "dynamic", tolerance=1e-9
        )
    with pytest.raises(samv.InputError, match="int8 needs real rows"):
        samv.export_tflite(model, tmp_path / "m.tflite", quantize="int8")
    with pytest.raises(samv.InputError, match="already exists"):
        samv.export_tflite(model, existing)
    assert not list(tmp_path.iterdir())


def test_a_mixed_precision_model_is_exported_in_float32(tmp_path):
    data = make_data(names="za", absent=0.3)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        file = samv.export_tflite(tiny_model(data), tmp_path / "m.tflite")
    finally:
        keras.config.set_dtype_policy("float32")
    outputs = Interpreter(str(file.path)).get_signature_runner("serving_default")(**data.views)
    np.testing.assert_allclose(outputs["probabilities"], call_eagerly(tiny_model(data), data), atol=1e-5)


@pytest.mark.parametrize("export", [samv.export_saved_model, samv.export_tflite])
def test_a_lack_of_room_gets_a_message_and_leaves_nothing(export, tmp_path):
    """A limit on the size of files makes TensorFlow's own writes fail, as a full disk does."""
    model, limits = lean_model(DATA), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(samv.InputError, match="Free some space"):
            export(model, tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]

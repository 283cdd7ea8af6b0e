"""A user's own functional model, through saving and both exporters."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from tests.helpers import TINY, make_views

VIEWS, _ = make_views(rows=20, absent=0.3)


def test_a_model_of_single_layers_exports_with_each_way_of_being_absent(tmp_path):
    inputs = {name: keras.Input((4,), name=name) for name in VIEWS}
    scaling = samv.ViewScaling()
    scaling.adapt(VIEWS["z"])
    prepared = [scaling(inputs["z"]), keras.layers.Masking(-9.0)(inputs["a"]), inputs["m"]]
    codes = samv.StackViews()([samv.ViewEncoder((4,), dtype="mixed_float16")(view) for view in prepared])
    fused, weights = samv.StructuredSelfAttention(4, 2)(codes, return_attention_scores=True)
    model = keras.Model(inputs, {"kind": samv.DiversityHead(3, 4)(fused), "weights": weights})
    version, export = samv.export_saved_model(model, tmp_path), samv.export_tflite(model, tmp_path / "model.tflite")

    schema = json.loads((version / "assets.extra" / "schema.json").read_text())
    assert (schema["outputs"], schema["required_views"]) == (["kind", "weights"], ["m"])
    views = VIEWS | {"m": np.nan_to_num(VIEWS["m"])}
    expected = model(views | {"a": np.nan_to_num(views["a"], nan=-9)})
    served = tf.saved_model.load(str(version)).signatures["serving_default"]
    for run in (served, Interpreter(str(export.path)).get_signature_runner("serving_default")):
        outputs = run(**views)
        np.testing.assert_allclose(outputs["kind"], expected["kind"], atol=0.01)  # The model has half precision.
        np.testing.assert_array_equal(np.asarray(outputs["weights"])[:, 0, 1] == 0, np.isnan(VIEWS["a"][:, 0]))
    with pytest.raises(samv.InputError, match="itself returns NaN"):
        samv.export_tflite(model, tmp_path / "other.tflite", VIEWS)


def test_a_saved_model_on_a_backbone_keeps_its_columns_up_to_the_client(tmp_path, client_in_process):
    table = pd.DataFrame({"site": ["west", "east"] * 10, "smoker": ["TRUE", "FALSE"] * 10, "age": np.arange(20)})
    data = samv.MultiViewData({"the clinic": table[["site", "smoker"]], "age": table[["age"]]})
    backbone = samv.build_backbone(data, **TINY)
    fused = backbone(backbone.input)["fused"]
    outputs = [
        samv.DiversityHead(3, 4, name="kind")(fused),
        samv.DiversityHead(1, 4, activation=None, name="dose")(fused),
    ]
    with pytest.warns(UserWarning, match="`inputs` as a dict"):
        model = keras.Model(backbone.input, outputs)
        model.save(tmp_path / "model.keras")
        loaded = keras.models.load_model(tmp_path / "model.keras")
    export = samv.export_tflite(loaded, tmp_path / "model.tflite", data, "int8", batch_size=3)

    table.to_csv(tmp_path / "all.csv", index=False)
    printed = client_in_process("litert_client", tmp_path / "all.csv", "--model", export.path)
    rows = [json.loads(line) for line in printed.splitlines()]
    (coded,) = data.to_dataset(backbone.schema)
    for name, expected in zip(("kind", "dose"), model(coded), strict=True):
        np.testing.assert_allclose([row[name] for row in rows], expected, atol=0.1)


def test_a_model_with_no_inputs_or_odd_ones_gets_advice(tmp_path):
    with pytest.raises(samv.InputError, match=r"Call it on a keras\.Input"):
        samv.export_tflite(keras.Sequential([keras.layers.Dense(1)]), tmp_path / "model.tflite")
    with pytest.raises(samv.InputError, match=r"has shape \(None,\)"):
        samv.export_tflite(keras.Sequential([keras.Input(()), keras.layers.Identity()]), tmp_path / "model.tflite")

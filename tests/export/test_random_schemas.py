"""Exports of seeded random schemas. SAMV_SEEDS=100 runs more of them."""

import importlib.util
import itertools
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from samv_keras.model.rows import input_rows
from tests.helpers import call_eagerly, run_python, tiny_model

SEEDS = int(os.environ.get("SAMV_SEEDS", 4))
ROWS = 48
COLUMNS = {
    "category": lambda random: random.choice(["north", "south", "east"], ROWS),
    "constant": lambda random: np.full(ROWS, 7.0),
    "number": lambda random: random.normal(size=ROWS),
    "skewed": lambda random: np.exp(4 * random.normal(size=ROWS)),
    "huge": lambda random: 1e9 + random.integers(99, size=ROWS),
    "flag": lambda random: random.random(ROWS) < 0.5,
    "gappy": lambda random: np.where(random.random(ROWS) < 0.3, np.nan, random.gamma(2, size=ROWS)),
    "date": lambda random: pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=ROWS), "D"),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*no view at all")


def random_model(seed, regression_share=0.3, **options):
    """The first view has columns of one kind, which goes round with the seed. Its scaling may then be all zeros."""
    random = np.random.default_rng(seed)
    kinds = {"first": [list(COLUMNS)[seed % len(COLUMNS)]] * random.integers(1, 3)}
    kinds |= {f"v{index}": random.choice(list(COLUMNS), random.integers(1, 7)) for index in range(seed % 3)}
    views = {}
    for name, columns in kinds.items():
        table = pd.DataFrame({f"{kind}{index}": COLUMNS[kind](random) for index, kind in enumerate(columns)})
        views[name] = table.mask(np.broadcast_to(random.random((ROWS, 1)) < 0.2, table.shape))
    if seed % 4 == 3:
        views["counts"] = random.poisson(0.1, (ROWS, 50))
    labels = random.normal(size=ROWS) if random.random() < regression_share else np.arange(ROWS) % random.integers(2, 5)
    data = samv.MultiViewData(views, labels)
    options |= {name: bool(random.random() < 0.75) for name in ("second_scaling", "robust_scaling", "linear_path")}
    return tiny_model(data, bins=int(random.choice([0, 4])), hops=int(random.integers(1, 4)), **options), data


def masked_inputs(model, data):
    """With zeros in place of an absent view."""
    views = input_rows(model.schema, data).inputs()
    inputs = {name: np.where(has[:, None], x, 0) for (name, x), has in zip(views.items(), data.present.T, strict=True)}
    return inputs | {"present": data.present.astype("float32")}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_float_file_predicts_as_the_model(seed, tmp_path):
    model, data = random_model(seed)
    export = samv.export_tflite(model, tmp_path / "model.tflite")
    outputs = Interpreter(str(export.path)).get_signature_runner("masked")(**masked_inputs(model, data))
    np.testing.assert_allclose(outputs[model.layers[-1].name], call_eagerly(model, data), atol=2e-5)


ON_A_MICROCONTROLLER = """
import pickle, sys
import numpy as np
from tflite_micro import runtime
for path in sys.argv[1:]:
    with open(path, "rb") as file:
        content, inputs, output, expected = pickle.load(file)
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=1_000_000)
    for row in range(len(expected)):
        for index, values in enumerate(inputs):
            interpreter.set_input(values[row : row + 1], index)
        interpreter.invoke()
        np.testing.assert_allclose(interpreter.get_output(output)[0], expected[row], atol=0.1, err_msg=path)
"""


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.skipif(not importlib.util.find_spec("tflite_micro"), reason="tflite-micro is not installed")
def test_int8_files_for_one_row_run_on_the_runtime_of_microcontrollers(tmp_path):
    for seed, fusion in zip(range(SEEDS), itertools.cycle(["attention", "hard", "tree", "attention"])):
        # Of classes, since an untrained regression's outputs have no bounds and may well fail the check of int8.
        model, data = random_model(seed, regression_share=0, fusion=fusion)
        export = samv.export_tflite(model, tmp_path / f"{seed}.tflite", data, "int8", batch_size=1)

        # That runtime knows no signature, and takes its tensors by position.
        interpreter = Interpreter(str(export.path))
        signature = interpreter.get_signature_runner("masked")
        names = {details["index"]: name for name, details in signature.get_input_details().items()}
        inputs = [masked_inputs(model, data)[names[details["index"]]] for details in interpreter.get_input_details()]
        outputs = [details["index"] for details in interpreter.get_output_details()]
        output = outputs.index(signature.get_output_details()[model.layers[-1].name]["index"])
        case = export.path.read_bytes(), inputs, output, call_eagerly(model, data)
        (tmp_path / f"{seed}.pickle").write_bytes(pickle.dumps(case))
    run_python(ON_A_MICROCONTROLLER, *tmp_path.glob("*.pickle"))

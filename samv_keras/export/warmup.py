"""Requests that TF Serving runs before it serves a version. They are synthetic, and hold none of the user's rows."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from samv_keras.export.parity import Arrays, Runner
from samv_keras.export.sample_rows import synthetic_rows
from samv_keras.export.signatures import Signatures

WARMUP = "tf_serving_warmup_requests"
SMOKE_TEST = "smoke_test.json"


def write_warmup(signatures: Signatures, run: Runner, folder: Path) -> None:
    """One request a signature, with its answer. The first also goes into a smoke test, in the form of a REST call."""
    views = synthetic_rows(signatures.exportable, 1).inputs()
    inputs = {view.input: views[view.name] for view in signatures.schema.views}
    requests: dict[str, Arrays] = {
        "serving_default": inputs,
        "masked": {**inputs, "present": np.ones((1, len(inputs)), "float32")},
        "examples": as_examples(inputs),
        "metadata": {"request": np.zeros(1, "float32")},
    }
    with tf.io.TFRecordWriter(str(folder / WARMUP)) as writer:
        for signature, request in requests.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            for tensors, arrays in (
                (log.predict_log.request.inputs, request),
                (log.predict_log.response.outputs, run(signature, request)),
            ):
                for name, array in arrays.items():
                    tensors[name].CopyFrom(tf.make_tensor_proto(array))
            writer.write(log.SerializeToString())
    expected = signatures.network(views, training=False)
    smoke_test = {
        "request": {"signature_name": "serving_default", "inputs": {name: x.tolist() for name, x in inputs.items()}},
        **{name: expected[name].numpy().tolist() for name in signatures.exportable.difference_units},
    }
    (folder / SMOKE_TEST).write_text(json.dumps(smoke_test))


def as_examples(inputs: Arrays) -> Arrays:
    """The inputs of `serving_default` as those of `examples`, with absent views left out."""
    serialized = []
    for row in zip(*inputs.values(), strict=True):
        example = tf.train.Example()
        for name, values in zip(inputs, row, strict=True):
            if not np.isnan(values).all():
                example.features.feature[name].float_list.value.extend(values.ravel().tolist())
        serialized.append(example.SerializeToString())
    return {"examples": np.array(serialized, object)}

"""A TFLite file for LiteRT."""

import contextlib
import io
import json
import re
from pathlib import Path

import keras
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from samv_data import checks
from samv_data.errors import InputError, unknown_name
from samv_data.files import new_file
from samv_keras.export.flatbuffer import finish_flatbuffer
from samv_keras.export.parity import measure_parity
from samv_keras.export.result import Export
from samv_keras.export.sample_rows import rows_to_check
from samv_keras.export.signatures import Signatures
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import InMemory

QUANTIZATIONS = ("float16", "dynamic")


def write_tflite(
    model: SAMVModel, path: Path, data: InMemory | None, quantize: str | None, tolerance: float, overwrite: bool
) -> Export:
    if quantize == "int8":
        raise InputError("Full int8 cannot carry the NaN of an absent view. For 8-bit weights, use 'dynamic'.")
    if quantize is not None and quantize not in QUANTIZATIONS:
        raise unknown_name("quantization", quantize, QUANTIZATIONS)
    tolerance = checks.number("tolerance", tolerance)
    signatures = Signatures(model, with_text=False)
    rows = rows_to_check(model, data)
    with new_file(path, overwrite) as temporary:
        converted = _convert(signatures, temporary.parent / "saved_model.partial", dynamic=quantize == "dynamic")
        content = finish_flatbuffer(converted, json.dumps(signatures.description), float16=quantize == "float16")
        temporary.write_bytes(content)
        interpreter = Interpreter(model_content=temporary.read_bytes())
        runners = {name: interpreter.get_signature_runner(name) for name in signatures.by_name()}
        parity = measure_parity(signatures, lambda name, inputs: runners[name](**inputs), rows)
        if quantize:
            parity.require_mean_within(tolerance)
        else:
            parity.require_exact()
    return Export(
        path=path,
        size=len(content),
        rows=len(rows),
        largest_difference=parity.largest_difference,
        mean_difference=parity.mean_difference,
        agreement=parity.agreement,
        accuracy_change=parity.accuracy_change,
    )


def _convert(signatures: Signatures, scratch: Path, dynamic: bool) -> bytes:
    archive = keras.export.ExportArchive()
    with keras.StatelessScope():  # Keeps writes to variables out of the graph.
        for name, (function, specs) in signatures.by_name().items():
            archive.add_endpoint(name, function, specs)
        archive.write_out(str(scratch), verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(scratch), signature_keys=list(signatures.by_name()))
    if dynamic:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return converter.convert()
    except Exception as error:  # The converter's error type is not public.
        raise InputError(
            f"TFLite's builtin ops cannot express part of the model: {_unsupported_part(str(error))}."
            " Export a SavedModel, or change the layer of your own that uses it."
        ) from None


def _unsupported_part(converter_message: str) -> str:
    if missing := re.search(r"TF Select ops: (.*)", converter_message):
        return missing[1]
    if "TensorListReserve" in converter_message:
        return "a loop over steps, as in a recurrent layer"
    return converter_message[:300]

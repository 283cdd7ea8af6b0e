"""A TFLite file for LiteRT."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from samv_data import checks
from samv_data.errors import InputError, unknown_name
from samv_data.files import new_file
from samv_keras.export.flatbuffer import add_schema, pack, unpack
from samv_keras.export.float16 import halve_kernels
from samv_keras.export.int8 import quantize_products
from samv_keras.export.micro import use_micro_ops
from samv_keras.export.parity import Arrays, Runner, measure_parity, requests
from samv_keras.export.result import Export
from samv_keras.export.sample_rows import rows_to_check
from samv_keras.export.signatures import Signatures
from samv_keras.model.rows import InMemory

QUANTIZATIONS = ("float16", "dynamic", "int8")
MAX_CALIBRATION_ROWS = 1000


@dataclass(frozen=True)
class TFLiteOptions:
    """As in `export_tflite`."""

    quantize: str | None
    batch_size: int | None
    tolerance: float
    overwrite: bool

    def __post_init__(self) -> None:
        if self.quantize is not None and self.quantize not in QUANTIZATIONS:
            raise unknown_name("quantization", self.quantize, QUANTIZATIONS)
        if self.batch_size is not None:
            checks.integer("batch_size", self.batch_size)
        checks.number("tolerance", self.tolerance)


def write_tflite(
    model: keras.Model, path: Path, data: InMemory | None, calibration_data: InMemory | None, options: TFLiteOptions
) -> Export:
    is_int8 = options.quantize == "int8"
    if is_int8 and data is None and calibration_data is None:
        raise InputError(
            "int8 needs real rows to find the range of each activation. Pass some training rows with --data"
            " (calibration_data=), or use 'dynamic', which needs none."
        )
    if calibration_data is not None and not is_int8:
        raise InputError("calibration_data is for quantize='int8'. Rows to check the export on are `data`.")
    batch_size = options.batch_size and int(options.batch_size)
    signatures = Signatures(model, with_text=False, batch_size=batch_size, only_masked=is_int8)
    rows = rows_to_check(signatures.exportable, calibration_data if data is None else data)
    with new_file(path, options.overwrite) as temporary:
        converted = _convert(signatures, temporary.parent / "saved_model.partial", options.quantize == "dynamic")
        edited = unpack(converted)
        if is_int8:
            calibration_data = data if calibration_data is None else calibration_data
            quantize_products(edited, _calibration_requests(signatures, calibration_data))
        if options.quantize == "float16":
            halve_kernels(edited)
        if batch_size:
            use_micro_ops(edited)
        add_schema(edited, json.dumps(signatures.description))
        size = temporary.write_bytes(pack(edited))
        parity = measure_parity(signatures, _runner(temporary, batch_size), rows)
        if options.quantize:
            parity.require_mean_within(options.tolerance)
        else:
            parity.require_exact()
    return Export(
        path=path,
        size=size,
        rows=len(rows),
        largest_difference=parity.largest_difference,
        mean_difference=parity.mean_difference,
        agreement=parity.agreement,
        accuracy_change=parity.accuracy_change,
    )


def _calibration_requests(signatures: Signatures, data: InMemory | None) -> Iterator[Arrays]:
    """With views hidden too, since the remaining ones then weigh more."""
    for request in requests(signatures, rows_to_check(signatures.exportable, data, MAX_CALIBRATION_ROWS)):
        yield from _in_batches(request.inputs["masked"], signatures.batch_size)


def _runner(path: Path, batch_size: int | None) -> Runner:
    interpreter = Interpreter(model_content=path.read_bytes())
    runners = {name: interpreter.get_signature_runner(name) for name in interpreter.get_signature_list()}

    def run(signature: str, inputs: Arrays) -> Arrays:
        batches = [runners[signature](**batch) for batch in _in_batches(inputs, batch_size)]
        n_rows = len(next(iter(inputs.values())))
        return {name: np.concatenate([batch[name] for batch in batches])[:n_rows] for name in batches[0]}

    return run


def _in_batches(inputs: Arrays, batch_size: int | None) -> Iterator[Arrays]:
    """Batches of exactly this size, if there is one. The last is filled up from the start."""
    n_rows = len(next(iter(inputs.values())))
    batch_size = batch_size or n_rows
    for start in range(0, n_rows, batch_size):
        index = np.arange(start, start + batch_size) % n_rows
        yield {name: values[index] for name, values in inputs.items()}


def _convert(signatures: Signatures, scratch: Path, dynamic: bool) -> bytes:
    archive = keras.export.ExportArchive()
    with keras.StatelessScope():  # Keeps writes to variables out of the graph.
        for name, (function, specs) in signatures.by_name().items():
            archive.add_endpoint(name, function, specs)
        archive.write_out(str(scratch), verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(scratch), signature_keys=list(signatures.by_name()))
    converter.exclude_conversion_metadata = True  # No runtime reads it, and adding it parses the whole file again.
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
    if missing := re.search(r"(?:TF Select|Custom) ops: (.*)", converter_message):
        return missing[1]
    if "TensorListReserve" in converter_message:
        return "a loop over steps, as in a recurrent layer"
    return converter_message[:300]

"""Edits to a converted TFLite file that the converter does not offer."""

from typing import TypeVar

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite

Table = TypeVar("Table")

METADATA = "samv_schema"
ALIGNMENT = 16
PRODUCTS = (tflite.BuiltinOperator.FULLY_CONNECTED, tflite.BuiltinOperator.BATCH_MATMUL, tflite.BuiltinOperator.CONV_2D)


class _AlignedBuilder(flatbuffers.Builder):
    """A runtime reads weights in place, and needs them aligned. The generated Python code ignores that."""

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == "uint8":
            self.Prep(ALIGNMENT, x.nbytes)
        return super().CreateNumpyVector(x)


def finish_flatbuffer(converted: bytes, schema: str, float16: bool) -> bytes:
    """Adds the schema as metadata, drops the names of inner tensors, and with `float16` halves the kernels."""
    model = tflite.ModelT.InitFromPackedBuf(converted, 0)
    if float16:
        _halve_weights(model)
    for graph in model.subgraphs:
        for index in set(range(len(graph.tensors))) - {*graph.inputs, *graph.outputs}:
            graph.tensors[index].name = None  # Paths of inner tensors would be a tenth of a small 8-bit file.
    model.buffers.append(_with(tflite.BufferT(), data=np.frombuffer(schema.encode(), "uint8")))
    model.metadata = [*(model.metadata or []), _with(tflite.MetadataT(), name=METADATA, buffer=len(model.buffers) - 1)]
    builder = _AlignedBuilder(len(converted))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _halve_weights(model: tflite.ModelT) -> None:
    """Float16 for kernels alone. The converter would also round the scaling, where a mean of 70,000 overflows."""
    dequantize = tflite.BuiltinOperator.DEQUANTIZE
    model.operatorCodes.append(
        _with(tflite.OperatorCodeT(), builtinCode=dequantize, deprecatedBuiltinCode=dequantize, version=3)
    )
    kernels = {
        graph.tensors[operator.inputs[1]].buffer
        for graph in model.subgraphs
        for operator in graph.operators
        if model.operatorCodes[operator.opcodeIndex].builtinCode in PRODUCTS
        and graph.tensors[operator.inputs[1]].type == tflite.TensorType.FLOAT32
        and model.buffers[graph.tensors[operator.inputs[1]].buffer].data is not None
    }
    for index in kernels:
        model.buffers[index].data = model.buffers[index].data.view("<f4").astype("<f2").view("uint8")
    for graph in model.subgraphs:
        for index, tensor in enumerate(list(graph.tensors)):
            if tensor.buffer in kernels:
                half = _with(tflite.TensorT(), shape=tensor.shape, type=tflite.TensorType.FLOAT16, buffer=tensor.buffer)
                graph.tensors.append(half)
                tensor.buffer = 0  # Now the output of an op.
                ends = {"inputs": [len(graph.tensors) - 1], "outputs": [index]}
                graph.operators.insert(0, _with(tflite.OperatorT(), opcodeIndex=len(model.operatorCodes) - 1, **ends))


def _with(table: Table, **fields: object) -> Table:
    """The generated classes take no arguments."""
    vars(table).update(fields)
    return table

"""Reading, editing and writing a converted TFLite file, for the changes that the converter does not offer."""

from collections.abc import Sequence
from typing import TypeVar

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite

Table = TypeVar("Table")
Op = tflite.BuiltinOperator

METADATA = "samv_schema"
ALIGNMENT = 16
NO_TENSOR = -1  # In place of an optional input, such as a bias.
LAST_SHORT_CODE = 127  # Old runtimes read an op's code from one signed byte.
TENSOR_TYPES = {
    "float32": tflite.TensorType.FLOAT32,
    "float16": tflite.TensorType.FLOAT16,
    "int32": tflite.TensorType.INT32,
    "int8": tflite.TensorType.INT8,
    "bool": tflite.TensorType.BOOL,
}


class _AlignedBuilder(flatbuffers.Builder):
    """A runtime reads weights in place, and needs them aligned. The generated Python code ignores that."""

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == "uint8":
            self.Prep(ALIGNMENT, x.nbytes)
        return super().CreateNumpyVector(x)


def unpack(content: bytes) -> tflite.ModelT:
    return tflite.ModelT.InitFromPackedBuf(content, 0)


def add_schema(model: tflite.ModelT, schema: str) -> None:
    model.buffers.append(table(tflite.BufferT, data=np.frombuffer(schema.encode(), "uint8")))
    model.metadata = [*(model.metadata or []), table(tflite.MetadataT, name=METADATA, buffer=len(model.buffers) - 1)]


def pack(model: tflite.ModelT) -> bytes:
    """The file, without inner tensors' names or anything that no op uses. The model loses those too."""
    for index, graph in enumerate(model.subgraphs):
        _drop_unused_tensors(graph, [entry for entry in model.signatureDefs if entry.subgraphIndex == index])
        for inner in set(range(len(graph.tensors))) - {*graph.inputs, *graph.outputs}:
            graph.tensors[inner].name = None  # Paths of inner tensors would be a tenth of a small 8-bit file.
    _drop_unused_buffers_and_codes(model)
    builder = _AlignedBuilder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def table(table_class: type[Table], **fields: object) -> Table:
    """An instance of one of the schema's generated classes."""
    instance = table_class()
    vars(instance).update(fields)
    return instance


class GraphEditor:
    """Writes one graph of a file anew. Tensors are their positions in `graph.tensors`.

    Attributes:
        operators: Those that the graph had. Each must be given to `keep`, or replaced by calls of `add`.
    """

    def __init__(self, model: tflite.ModelT, graph: tflite.SubGraphT) -> None:
        self.model = model
        self.graph = graph
        self.operators, graph.operators = graph.operators, []

    def code_of(self, operator: tflite.OperatorT) -> int:
        return self.model.operatorCodes[operator.opcodeIndex].builtinCode

    def has_type(self, tensor: int, dtype: str) -> bool:
        return self.graph.tensors[tensor].type == TENSOR_TYPES[dtype]

    def float_constant(self, tensor: int) -> np.ndarray | None:
        """The tensor's values, or None unless they are float32 and stored in the file."""
        stored = self.graph.tensors[tensor]
        data = self.model.buffers[stored.buffer].data
        if data is None or not len(data) or not self.has_type(tensor, "float32"):
            return None
        return data.view("<f4").reshape(stored.shape)

    def new_tensor(self, like: int, dtype: str, **fields: object) -> int:
        """One for an op to write to, by default of the same shape."""
        source = self.graph.tensors[like]
        return self._append(dtype, **{"shape": source.shape, "shapeSignature": source.shapeSignature} | fields)

    def new_constant(self, values: np.ndarray, **fields: object) -> int:
        """Equal values share one buffer, also between the graphs of two signatures."""
        data = np.frombuffer(values.tobytes(), "uint8")
        buffers = self.model.buffers
        index = next((index for index, buffer in enumerate(buffers) if np.array_equal(buffer.data, data)), len(buffers))
        if index == len(buffers):
            buffers.append(table(tflite.BufferT, data=data))
        return self._append(values.dtype.name, shape=list(values.shape), buffer=index, **fields)

    def keep(self, operator: tflite.OperatorT) -> None:
        self.graph.operators.append(operator)

    def add(
        self, code: int, inputs: Sequence[int], output: int, options: tflite.OperatorT | None = None, version: int = 1
    ) -> int:
        """Appends an op, with the options of the op `options`. Returns its `output`."""
        codes = self.model.operatorCodes
        known = [(entry.builtinCode, entry.version) for entry in codes]
        if (code, version) not in known:
            short_code = min(code, LAST_SHORT_CODE)
            codes.append(
                table(tflite.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=short_code, version=version)
            )
            known.append((code, version))
        fields = {"opcodeIndex": known.index((code, version)), "inputs": list(inputs), "outputs": [output]}
        self.keep(table(tflite.OperatorT, **vars(options or tflite.OperatorT()) | fields))
        return output

    def _append(self, dtype: str, **fields: object) -> int:
        self.graph.tensors.append(table(tflite.TensorT, type=TENSOR_TYPES[dtype], hasRank=True, **fields))
        return len(self.graph.tensors) - 1


def _drop_unused_tensors(graph: tflite.SubGraphT, signatures: Sequence[tflite.SignatureDefT]) -> None:
    """A microcontroller would set memory aside for them."""
    users = [graph, *graph.operators]
    used = sorted({tensor for user in users for tensor in (*user.inputs, *user.outputs)} - {NO_TENSOR})
    new_index = {old: new for new, old in enumerate(used)} | {NO_TENSOR: NO_TENSOR}
    graph.tensors = [graph.tensors[old] for old in used]
    for user in users:
        user.inputs, user.outputs = ([new_index[old] for old in ends] for ends in (user.inputs, user.outputs))
    for signature in signatures:
        for end in (*signature.inputs, *signature.outputs):
            end.tensorIndex = new_index[end.tensorIndex]


def _drop_unused_buffers_and_codes(model: tflite.ModelT) -> None:
    holders = [*model.metadata, *(tensor for graph in model.subgraphs for tensor in graph.tensors)]
    for holder in holders:
        if model.buffers[holder.buffer].data is None:
            holder.buffer = 0  # By the format's rule, this one is empty.
    new_index = {old: new for new, old in enumerate(sorted({0, *(holder.buffer for holder in holders)}))}
    model.buffers = [model.buffers[old] for old in new_index]
    for holder in holders:
        holder.buffer = new_index[holder.buffer]

    operators = [operator for graph in model.subgraphs for operator in graph.operators]
    used_codes = sorted({operator.opcodeIndex for operator in operators})
    model.operatorCodes = [model.operatorCodes[old] for old in used_codes]
    for operator in operators:
        operator.opcodeIndex = used_codes.index(operator.opcodeIndex)

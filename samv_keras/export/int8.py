"""Integer weights and activations for every dense layer and convolution, by LiteRT's 8-bit specification.

The converter's own int8 also takes in the raw inputs, whose columns have no common scale, and the tests for absent
views, which then answer wrongly with no error. Here every op but the products with a kernel stays in float32, so a new
kind of op needs nothing.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as tflite
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from samv_keras.export.flatbuffer import NO_TENSOR, GraphEditor, Op, pack, table
from samv_keras.export.parity import Arrays

INT8_VERSIONS = {Op.FULLY_CONNECTED: 6, Op.CONV_2D: 3, Op.QUANTIZE: 1, Op.DEQUANTIZE: 2}
HEADROOM = 1.25  # New rows reach past the calibration rows, and clipping them costs more than a coarser step.
MIN_RANGE = 1e-6  # For a tensor that is always zero.
# Kernels rescale their sums in fixed point, by input scale * kernel scale / output scale. That must lie between these.
MIN_RESCALING, MAX_RESCALING = 2.0**-30, 2.0**7
MAX_BIAS = 2.0**30


class Quantized(NamedTuple):
    """An int8 tensor, what one step of it is worth, and what each of its columns was multiplied by."""

    tensor: int
    scale: float
    factors: np.ndarray | float = 1.0


class Range(NamedTuple):
    """The least and the greatest value in each column of a tensor. Zero lies between them, since it must be exact."""

    low: np.ndarray
    high: np.ndarray


def quantize_products(model: tflite.ModelT, requests: Iterable[Arrays]) -> None:
    """Changes a model with one signature. It is first run on the `requests`, to calibrate."""
    float_file = pack(model)
    editor = GraphEditor(model, model.subgraphs[0])
    products = [operator for operator in editor.operators if _weights(editor, operator)]
    ends = {tensor for operator in products for tensor in (operator.inputs[0], operator.outputs[0])}
    ranges = _measure_ranges(float_file, ends, requests)
    read_as_float = {tensor for operator in editor.operators if operator not in products for tensor in operator.inputs}
    read_as_float |= set(editor.graph.outputs)

    quantized: dict[int, Quantized] = {}
    for operator in editor.operators:
        if operator not in products:
            editor.keep(operator)
            continue
        x, y = operator.inputs[0], operator.outputs[0]
        if x not in quantized:
            quantized[x] = _add_quantization(editor, x, ranges[x])
        quantized[y] = _add_product(editor, operator, quantized[x], ranges[y])
        if y in read_as_float:
            editor.add(Op.DEQUANTIZE, [quantized[y].tensor], y, version=INT8_VERSIONS[Op.DEQUANTIZE])


def _weights(editor: GraphEditor, operator: tflite.OperatorT) -> list[np.ndarray]:
    """The kernel and any bias of a product with stored weights. Nothing for any other op."""
    if editor.code_of(operator) not in (Op.FULLY_CONNECTED, Op.CONV_2D):
        return []
    weights = [editor.float_constant(tensor) for tensor in operator.inputs[1:] if tensor != NO_TENSOR]
    stored = [weight for weight in weights if weight is not None]
    return stored if len(stored) == len(weights) else []


def _measure_ranges(float_file: bytes, tensors: Collection[int], requests: Iterable[Arrays]) -> dict[int, Range]:
    interpreter = Interpreter(
        model_content=float_file,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    run = interpreter.get_signature_runner()
    ranges = dict.fromkeys(tensors, Range(np.zeros(1), np.zeros(1)))
    for inputs in requests:
        run(**inputs)
        for tensor, (low, high) in ranges.items():
            values = np.nan_to_num(interpreter.get_tensor(int(tensor)), posinf=0, neginf=0)
            rows = values.reshape(-1, values.shape[-1])
            ranges[tensor] = Range(np.minimum(low, rows.min(axis=0)), np.maximum(high, rows.max(axis=0)))
    return ranges


def _add_quantization(editor: GraphEditor, x: int, x_range: Range) -> Quantized:
    """All columns share one scale, so a few long ones, such as a row's norm, would leave the others a few steps.

    Those above the median are therefore shrunk by the root of their excess, and the kernels make up for it. The root
    shares the loss of precision evenly between the two.
    """
    reach = np.maximum(-x_range.low, x_range.high).clip(MIN_RANGE)
    typical_reach = np.median(reach[reach > MIN_RANGE]) if reach.max() > MIN_RANGE else MIN_RANGE
    factors = np.sqrt(typical_reach / np.maximum(reach, typical_reach)).astype("float32")
    shrunk = editor.add(Op.MUL, [x, editor.new_constant(factors)], editor.new_tensor(x, "float32"))
    quantized = _new_activation(editor, x, Range(x_range.low * factors, x_range.high * factors))
    editor.add(Op.QUANTIZE, [shrunk], quantized.tensor, version=INT8_VERSIONS[Op.QUANTIZE])
    return quantized._replace(factors=factors)


def _new_activation(editor: GraphEditor, like: int, its_range: Range, min_scale: float = 0.0) -> Quantized:
    low, high = HEADROOM * float(its_range.low.min()), HEADROOM * float(its_range.high.max())
    scale = max(max(high - low, MIN_RANGE) / 255, min_scale)
    zero_point = round(-low / scale) - 128
    return Quantized(editor.new_tensor(like, "int8", quantization=_parameters([scale], zero_point)), scale)


def _add_product(editor: GraphEditor, operator: tflite.OperatorT, x: Quantized, output_range: Range) -> Quantized:
    """The kernel's first axis is its outputs, and each of those has its own scale."""
    kernel, *biases = _weights(editor, operator)
    bias = biases[0] if biases else np.zeros(len(kernel))
    rows = (kernel.astype("float64") / x.factors).reshape(len(kernel), -1)

    scales = np.maximum(np.abs(rows).max(axis=1) / 127, np.abs(bias) / (x.scale * MAX_BIAS))
    y = _new_activation(editor, operator.outputs[0], output_range, min_scale=x.scale * scales.max() / MAX_RESCALING)
    scales = np.maximum(scales, MIN_RESCALING * y.scale / x.scale)

    int_kernel = np.round(rows / scales[:, None]).astype("int8").reshape(kernel.shape)
    inputs = [x.tensor, editor.new_constant(int_kernel, quantization=_parameters(scales)), NO_TENSOR]
    if biases:
        int_bias = np.round(bias / (x.scale * scales)).astype("int32")
        inputs[2] = editor.new_constant(int_bias, quantization=_parameters(x.scale * scales))
    code = editor.code_of(operator)
    editor.add(code, inputs, y.tensor, options=operator, version=INT8_VERSIONS[code])
    return y


def _parameters(scales: Collection[float] | np.ndarray, zero_point: int = 0) -> tflite.QuantizationParametersT:
    zero_points = np.full(len(scales), zero_point, "int64")
    return table(tflite.QuantizationParametersT, scale=np.asarray(scales, "float32"), zeroPoint=zero_points)

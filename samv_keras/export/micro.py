"""Rewrites the ops that LiteRT for Microcontrollers lacks, or lacks for some types. No result changes."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as tflite

from samv_keras.export.flatbuffer import GraphEditor, Op, table


def use_micro_ops(model: tflite.ModelT) -> None:
    for graph in model.subgraphs:
        editor = GraphEditor(model, graph)
        for operator in editor.operators:
            REWRITES.get(editor.code_of(operator), GraphEditor.keep)(editor, operator)


def _number(editor: GraphEditor, value: float) -> int:
    return editor.new_constant(np.array(value, "float32"))


def _as_float(editor: GraphEditor, x: int) -> int:
    return editor.add(Op.CAST, [x], editor.new_tensor(x, "float32"))


def _on_floats(code: int, value_inputs: Collection[int], editor: GraphEditor, operator: tflite.OperatorT) -> None:
    """The op as the op `code`, which takes no booleans or int32. Those are indices, which float32 holds exactly.

    Args:
        value_inputs: The positions of the inputs that have the result's type, unlike axes or a condition.
    """
    (result,) = operator.outputs
    options = None if code == Op.SELECT_V2 else operator
    if not (editor.has_type(result, "bool") or editor.has_type(result, "int32")):
        editor.add(code, operator.inputs, result, options)
        return
    inputs = [_as_float(editor, x) if position in value_inputs else x for position, x in enumerate(operator.inputs)]
    numbers = editor.add(code, inputs, editor.new_tensor(result, "float32"), options)
    if editor.has_type(result, "bool"):
        editor.add(Op.GREATER, [numbers, _number(editor, 0)], result)
    else:
        editor.add(Op.CAST, [numbers], result)


def _one_hot_as_comparison(editor: GraphEditor, operator: tflite.OperatorT) -> None:
    (indices, _, on, off), (result,) = operator.inputs, operator.outputs
    *rows_shape, depth = editor.graph.tensors[result].shape
    if operator.builtinOptions.axis not in (-1, len(rows_shape)) or not editor.has_type(indices, "int32"):
        editor.keep(operator)
        return
    # As floats, since that runtime expands no int32 tensor.
    column = editor.new_tensor(indices, "float32", shape=[*rows_shape, 1], shapeSignature=None)
    editor.add(Op.EXPAND_DIMS, [_as_float(editor, indices), editor.new_constant(np.array(-1, "int32"))], column)
    choices = editor.new_constant(np.arange(depth, dtype="float32"))
    is_hot = editor.add(Op.EQUAL, [column, choices], editor.new_tensor(result, "bool"))
    _on_floats(Op.SELECT_V2, [1, 2], editor, table(tflite.OperatorT, inputs=[is_hot, on, off], outputs=[result]))


def _sign_as_comparisons(editor: GraphEditor, operator: tflite.OperatorT) -> None:
    (x,), (result,) = operator.inputs, operator.outputs
    if not editor.has_type(x, "float32"):
        editor.keep(operator)
        return
    zero = _number(editor, 0)
    sides = [editor.add(code, [x, zero], editor.new_tensor(x, "bool")) for code in (Op.GREATER, Op.LESS)]
    editor.add(Op.SUB, [_as_float(editor, side) for side in sides], result)


def _unit_clip_as_bounds(editor: GraphEditor, operator: tflite.OperatorT) -> None:
    (x,), (result,) = operator.inputs, operator.outputs
    not_negative = editor.add(Op.RELU, [x], editor.new_tensor(x, "float32"))
    editor.add(Op.MINIMUM, [not_negative, _number(editor, 1)], result)


REWRITES: dict[int, Callable[[GraphEditor, tflite.OperatorT], None]] = {
    Op.GATHER: partial(_on_floats, Op.GATHER, [0]),
    Op.ONE_HOT: _one_hot_as_comparison,
    Op.REDUCE_ANY: partial(_on_floats, Op.REDUCE_MAX, [0]),
    Op.REDUCE_MIN: partial(_on_floats, Op.REDUCE_MIN, [0]),
    Op.RELU_0_TO_1: _unit_clip_as_bounds,
    Op.SELECT: partial(_on_floats, Op.SELECT_V2, [1, 2]),
    Op.SELECT_V2: partial(_on_floats, Op.SELECT_V2, [1, 2]),
    Op.SIGN: _sign_as_comparisons,
}

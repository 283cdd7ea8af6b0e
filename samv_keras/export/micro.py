"""Rewrites the ops that LiteRT for Microcontrollers lacks as ops that it has. No result changes."""

from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as tflite

from samv_keras.export.flatbuffer import GraphEditor, Op


def use_micro_ops(model: tflite.ModelT) -> None:
    for graph in model.subgraphs:
        editor = GraphEditor(model, graph)
        for operator in editor.operators:
            REWRITES.get(editor.code_of(operator), GraphEditor.keep)(editor, operator)


def _number(editor: GraphEditor, value: float) -> int:
    return editor.new_constant(np.array(value, "float32"))


def _as_float(editor: GraphEditor, flags: int) -> int:
    return editor.add(Op.CAST, [flags], editor.new_tensor(flags, "float32"))


def _any_as_maximum(editor: GraphEditor, operator: tflite.OperatorT) -> None:
    (flags, axes), (result,) = operator.inputs, operator.outputs
    maximum = editor.add(
        Op.REDUCE_MAX, [_as_float(editor, flags), axes], editor.new_tensor(result, "float32"), operator
    )
    editor.add(Op.GREATER, [maximum, _number(editor, 0)], result)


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


def _select_as_v2(editor: GraphEditor, operator: tflite.OperatorT) -> None:
    """The converter writes the first version where nothing is broadcast."""
    editor.add(Op.SELECT_V2, operator.inputs, operator.outputs[0])


REWRITES: dict[int, Callable[[GraphEditor, tflite.OperatorT], None]] = {
    Op.REDUCE_ANY: _any_as_maximum,
    Op.RELU_0_TO_1: _unit_clip_as_bounds,
    Op.SELECT: _select_as_v2,
    Op.SIGN: _sign_as_comparisons,
}

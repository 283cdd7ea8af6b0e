"""The fast path: a training or test step, looped inside one XLA program."""

import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from samv_keras.model.fitting.batches import Batches, round_up_rows
from samv_keras.model.fitting.chunks import Packing
from samv_keras.model.fitting.epochs import Logs, plain_logs
from samv_keras.model.fitting.fingerprint import state_variables
from samv_keras.model.fitting.padding import can_pad, padded_step

MOST_PROGRAMS = 32

_shared_programs: "OrderedDict[Any, Program]" = OrderedDict()
_own_programs: "weakref.WeakKeyDictionary[keras.Model, OrderedDict[Any, Program]]" = weakref.WeakKeyDictionary()
_orphans: list[tuple[tf.Tensor, tf.DType]] = []


class Program:
    """A traced loop that is not tied to the model it was traced on: each call names the variables to work on."""

    def __init__(self, model: keras.Model, packing: Packing, training: bool, padded: bool) -> None:
        take_step = model.train_step if training else model.test_step

        def loop(fresh: tf.Tensor, rows: tf.Tensor, *arrays: tf.Tensor) -> Logs:
            size = tf.shape(arrays[-1])[1]

            def body(step: tf.Tensor) -> tuple[tf.Tensor]:
                batch = packing.unpack(list(arrays), step)
                if padded:
                    padded_step(model, batch, rows - step * size, training)
                else:
                    take_step(batch)
                return (step + 1,)

            tf.cond(fresh, model.reset_metrics, lambda: None)
            tf.while_loop(lambda step: step * size < rows, body, (tf.constant(0),))
            return model.get_metrics_result()

        flags = tf.TensorSpec((), tf.bool), tf.TensorSpec((), tf.int32)
        traced = tf.function(loop, jit_compile=True, autograph=False).get_concrete_function(*flags, *packing.specs())
        position = {id(variable.value.handle): index for index, variable in enumerate(state_variables(model))}
        self.captures = [position.get(id(tensor), tensor) for tensor in traced.captured_inputs]
        self.function = traced.inference_fn
        self.padded = padded
        self.capacities: dict[Any, int] = {}
        for variable in state_variables(model):
            weakref.finalize(
                variable.value, _orphans.append, (variable.value.handle, variable.value.dtype)
            ).atexit = False

    def bind(self, model: keras.Model) -> Callable[[bool, int, list[np.ndarray]], Logs]:
        variables = state_variables(model)
        captures = [variables[item].value.handle if isinstance(item, int) else item for item in self.captures]

        def call(fresh: bool, rows: int, arrays: list[np.ndarray]) -> Logs:
            arguments = [tf.constant(value) for value in (fresh, rows, *arrays)]
            # `call_with_captures` would check every variable again, which costs a small model a fifth of its epoch.
            return self.function.call_preflattened(arguments + captures)

        return call


class CompiledSteps:
    """A pass over `batches`. Compiles at once, so that an op which XLA lacks fails before any step is taken."""

    def __init__(self, model: keras.Model, fingerprint: str | None, batches: Batches, training: bool) -> None:
        self.model, self.batches, self.training, self.count = model, batches, training, len(batches)
        self.packing = Packing(batches.rows, batches.batch_size)
        program = _program(model, fingerprint, self.packing, training)
        self.call = program.bind(model)
        self.padded = program.padded
        if self.padded:
            shapes = {min(batches.batch_size, round_up_rows(batches.size)): self.count}
        else:
            full, rest = divmod(batches.size, batches.batch_size)
            shapes = {size: steps for size, steps in ((batches.batch_size, full), (rest, 1)) if size and steps}
        self.capacity = {size: self._compile(program, size, steps) for size, steps in shapes.items()}

    def _compile(self, program: Program, size: int, steps: int) -> int:
        """The steps that one call holds. A number already compiled for is kept if it is anywhere near."""
        steps = -(-steps // -(-steps // self.packing.most_steps))
        shape = (size, *self.packing.entries.values())
        if not steps / 4 <= program.capacities.get(shape, 0) <= steps * 4:
            self.call(True, 0, self.packing.pack(np.zeros((steps, size), int)))
            program.capacities[shape] = steps
        return program.capacities[shape]

    def run(self, begin: Callable[[int], None], end: Callable[[int, Logs], None]) -> Logs:
        order, done, logs = self.batches.order(), 0, {}
        while len(order) and not (done and self.training and self.model.stop_training):
            size = max(self.capacity) if self.padded else min(len(order), self.batches.batch_size)
            rows = min(len(order) if self.padded else len(order) // size * size, self.capacity[size] * size)
            table = np.zeros((self.capacity[size], size), int)
            table.flat[:rows] = order[:rows]
            begin(done)
            logs = plain_logs(self.call(not done, rows, self.packing.pack(table)))
            order, done = order[rows:], done - (-rows // size)
            end(done - 1, logs)
        return dict(logs)


def _empty_orphans() -> None:
    """A trace keeps the storage of the variables it was made on. Once their model is gone, that can be emptied."""
    while _orphans:
        handle, dtype = _orphans.pop()
        tf.raw_ops.AssignVariableOp(resource=handle, value=tf.zeros(0, dtype))


def _program(model: keras.Model, fingerprint: str | None, packing: Packing, training: bool) -> Program:
    _empty_orphans()
    if fingerprint is None:
        # `compile` makes new metric variables, so it also ends the use of an earlier program.
        programs = _own_programs.setdefault(model, OrderedDict())
        identity: Any = tuple((variable.value.ref(), variable.trainable) for variable in state_variables(model))
    else:
        programs, identity = _shared_programs, fingerprint
    key = (identity, training, tuple(packing.rows.views), tuple(packing.entries), tuple(packing.specs()))
    if key not in programs:
        programs[key] = Program(model, packing, training, padded=fingerprint is not None and can_pad(model))
    programs.move_to_end(key)
    while len(programs) > (MOST_PROGRAMS if fingerprint else 2):
        programs.popitem(last=False)
    return programs[key]

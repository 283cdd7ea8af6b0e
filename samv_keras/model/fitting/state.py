"""All that a step reads or changes, and the way between a model's variables and plain tensors."""

from typing import Generic, NamedTuple, TypeVar

import keras
from keras import ops

from samv_keras.masking import Tensor
from samv_keras.model.rows import Rows

Item = TypeVar("Item")


class Groups(NamedTuple, Generic[Item]):
    """A model's variables, or their values. Keras's `train_step` on JAX takes these four lists in this order."""

    trainable: list[Item]
    non_trainable: list[Item]  # With the state of the random generators.
    optimizer: list[Item]  # Empty in evaluation.
    metrics: list[Item]

    def flatten(self) -> list[Item]:
        return [*self.trainable, *self.non_trainable, *self.optimizer, *self.metrics]


Variables = Groups[keras.Variable]
State = Groups[Tensor]


def variables_of(model: keras.Model, training: bool) -> Variables:
    optimizer_variables = model.optimizer.variables if training else []
    return Groups(
        model.trainable_variables, model.non_trainable_variables, optimizer_variables, model.metrics_variables
    )


def values_of(variables: Variables) -> State:
    """What backs each variable: a JAX array, or a `tf.Variable`."""
    return Groups(*([variable.value for variable in group] for group in variables))


class StateScope(keras.StatelessScope):
    """Inside it the model's variables have the values in `state`, and assignments to them are only recorded."""

    def __init__(self, model: keras.Model, state: State) -> None:
        self.variables = variables_of(model, training=bool(state.optimizer))
        super().__init__(list(zip(self.variables.flatten(), state.flatten(), strict=True)), collect_losses=True)

    def new_state(self) -> State:
        """The state after the recorded assignments."""
        return Groups(*([self.get_current_value(variable) for variable in group] for group in self.variables))


def build_variables(model: keras.Model, rows: Rows) -> None:
    """Makes the variables of the optimizer and the metrics, which a compiled program cannot make."""
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    if not hasattr(model, "outputs"):  # The autoencoders, which have no compiled loss or metric.
        return
    # Keras builds losses and metrics when they first see predictions. Any of the right shape will do.
    batch = keras.tree.map_structure(ops.convert_to_tensor, rows.batch(slice(1)))
    x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(batch)
    predictions = keras.tree.map_structure(lambda output: ops.ones((1, *output.shape[1:])), model.output)
    with StateScope(model, values_of(variables_of(model, training=False))):
        model.compute_loss(x, y, predictions, sample_weight)
        model.compute_metrics(x, y, predictions, sample_weight)

"""The student: a copy of the model that reads principal coordinates, and so trains at a fraction of the cost."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import keras
import numpy as np

from samv_data.view import View
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.layers.stacked_encoders import MergeStacks, StackedEncoders
from samv_keras.layers.wide_dense import WideDense
from samv_keras.model.backbone import fuse_views
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import Network, add_outputs
from samv_keras.model.rows import Rows
from samv_keras.model.scopes import dtype_policy, seeded
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.training.projection import Projections

DenseLayer: TypeAlias = WideDense | keras.layers.Dense


class Student:
    """It starts from the model's weights. It has no dropout, since its rows are synthetic and as many as it needs.

    Views whose encoders have one shape form a stack, which is one input and one layer. A view that the teacher cannot
    read is always absent.

    Attributes:
        stacks: The names of each stack's views, by the name of its input.
        network: Like the original's, but for its inputs and encoders.
        scores_model: That network up to the scores of all targets, side by side. This is what trains.
    """

    def __init__(self, original: SAMVModel, projections: Projections) -> None:
        self.original = original
        self.projections = projections
        views_by_shape = defaultdict(list)
        for name, projection in projections.items():
            views_by_shape[projection.width, tuple(original.encoder_of(name).units)].append(name)
        self.stacks = {f"stack-{index}": names for index, names in enumerate(views_by_shape.values())}

        with dtype_policy(original.compute_policy), seeded(original.config.seed):
            self._encoders = {stack: self._make_encoders(stack) for stack in self.stacks}
            self.network = self._build_network()
            scores = [output.scores for output in self.network.outputs]
            all_scores = keras.layers.Concatenate(name="all_scores")(scores) if len(scores) > 1 else scores[0]
            self.scores_model = self.network.submodel(all_scores)
        self._copy_weights_from_original()

    def inputs(self, rows: ProjectedRows) -> dict[str, View]:
        """The rows as the student's inputs."""
        by_view = {
            name: projection.student_input(rows, index)
            for index, (name, projection) in enumerate(self.projections.items())
        }
        every_row = np.ones(len(rows), bool)
        return {
            stack: View(np.hstack([by_view[name] for name in names]), every_row) for stack, names in self.stacks.items()
        }

    def empty_rows(self, count: int, n_outputs: int) -> Rows:
        """Room for so many rows of its inputs and their target scores."""
        views = {
            stack: View(np.empty((count, self._input_width(stack)), "float32"), np.ones(count, bool))
            for stack in self.stacks
        }
        return Rows(views, np.empty((count, n_outputs), "float32"))

    def copy_weights_back(self) -> None:
        """Gives the original model what the student has learned."""
        for layer, original_layer in self._layers_after_encoders():
            original_layer.set_weights(layer.get_weights())
        for kernels, biases, layers in self._dense_layers():
            for (name, layer), kernel, bias in zip(layers.items(), kernels.numpy(), biases.numpy(), strict=True):
                is_first = isinstance(layer, WideDense)
                layer.kernel.assign(self.projections[name].kernel_from_student(kernel) if is_first else kernel.T)
                layer.bias.assign(bias)

    def _copy_weights_from_original(self) -> None:
        def student_kernel(name: str, layer: DenseLayer) -> np.ndarray:
            kernel = layer.kernel.numpy()
            return self.projections[name].kernel_to_student(kernel) if isinstance(layer, WideDense) else kernel.T

        for layer, original_layer in self._layers_after_encoders():
            layer.set_weights(original_layer.get_weights())
        for kernels, biases, layers in self._dense_layers():
            kernels.assign(np.stack([student_kernel(name, layer) for name, layer in layers.items()]))
            biases.assign(np.stack([layer.bias.numpy() for layer in layers.values()]))

    def _input_width(self, stack: str) -> int:
        return sum(self.projections[name].width for name in self.stacks[stack])

    def _make_encoders(self, stack: str) -> StackedEncoders:
        names = self.stacks[stack]
        encoder = self.original.encoder_of(names[0])
        return StackedEncoders(len(names), encoder.units, encoder.linear_path, name=f"{stack}_encoders")

    def _build_network(self) -> Network:
        inputs = {stack: keras.Input((self._input_width(stack),), dtype="float32", name=stack) for stack in self.stacks}
        codes, present = zip(*(self._encoders[stack](inputs[stack]) for stack in self.stacks), strict=True)
        stacked_views = [name for names in self.stacks.values() for name in names]
        schema = self.original.schema
        positions = [stacked_views.index(name) if name in self.projections else None for name in schema.names]
        stacked, mask = MergeStacks(positions, name="view_stack")(list(codes), list(present))
        config = replace(self.original.config, dropout=0.0)
        return add_outputs(fuse_views(inputs, stacked, mask, config), schema.task, config)

    def _layers_after_encoders(self) -> Iterator[tuple[keras.layers.Layer, keras.layers.Layer]]:
        """Each with the original's layer of the same name."""
        head_layers = [layer for output in self.network.outputs for layer in (output.head_layer, output.output_layer)]
        for layer in (self.scores_model.get_layer("fusion"), *head_layers):
            yield layer, self.original.get_layer(layer.name)

    def _dense_layers(self) -> Iterator[tuple[keras.Variable, keras.Variable, dict[str, DenseLayer]]]:
        """Each stacked kernel and bias, with the layers of the original that they stand for, by view."""
        for stack, names in self.stacks.items():
            encoders = self._encoders[stack]
            by_view = {name: _dense_layers_of(self.original.encoder_of(name)) for name in names}
            for index, (kernels, biases) in enumerate(zip(encoders.kernels, encoders.biases, strict=True)):
                yield kernels, biases, {name: layers[index] for name, layers in by_view.items()}


def _dense_layers_of(encoder: ViewEncoder) -> list[DenseLayer]:
    """In the order of `StackedEncoders.kernels`."""
    return [*encoder.dense_layers, encoder.linear] if encoder.linear_path else list(encoder.dense_layers)

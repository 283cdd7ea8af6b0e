"""The student: a copy of the model that reads principal coordinates, and so trains at a fraction of the cost."""

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np

from samv_data.schema import Schema, ViewSchema
from samv_data.view import View
from samv_keras.layers.wide_dense import WideDense
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.model.scopes import dtype_policy
from samv_keras.model.sublayers import all_layers
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.training.projection import Projections, ViewProjection


class Student:
    """It starts from the model's weights. It has no dropout, since its rows are synthetic and as many as it needs.

    A view that the teacher cannot read becomes one column that is always absent.

    Attributes:
        model: Like the original, but for its inputs.
        scores_model: The same network up to the scores of all targets, side by side. This is what trains.
    """

    def __init__(self, original: SAMVModel, projections: Projections) -> None:
        self.original = original
        self.projections = projections
        views = tuple(
            ViewSchema(view.name, view.input, projections[view.name].width if view.name in projections else 1)
            for view in original.schema.views
        )
        config = replace(original.config, scaling="none", encoder="dense", dropout=0.0)
        with dtype_policy(original.compute_policy):
            self.model = SAMVModel(Schema(views, original.task), config)
            scores = [output.scores for output in self.model.network.outputs]
            all_scores = keras.layers.Concatenate(name="all_scores")(scores) if len(scores) > 1 else scores[0]
            self.scores_model = self.model.network.submodel(all_scores)
        self._copy_weights(original, self.model, ViewProjection.kernel_to_student)

    def inputs(self, rows: ProjectedRows) -> dict[str, View]:
        """The rows as the student's views."""
        views = {name: View.absent(len(rows), (1,)) for name in self.model.schema.names}
        for index, (name, projection) in enumerate(self.projections.items()):
            views[name] = projection.student_input(rows, index)
        return views

    def empty_rows(self, count: int, n_outputs: int) -> Rows:
        """Room for so many rows of its inputs and their target scores."""
        views = {name: View.absent(count, (1,)) for name in self.model.schema.names}
        for name, projection in self.projections.items():
            views[name] = View(np.empty((count, projection.width), "float32"), np.empty(count, bool))
        return Rows(views, np.empty((count, n_outputs), "float32"))

    def copy_weights_back(self) -> None:
        """Gives the original model what the student has learned."""
        self._copy_weights(self.model, self.original, ViewProjection.kernel_from_student)

    def _copy_weights(
        self, source: SAMVModel, target: SAMVModel, convert_kernel: Callable[[ViewProjection, np.ndarray], np.ndarray]
    ) -> None:
        shared_layers = [
            layer for output in source.network.outputs for layer in (output.head_layer, output.output_layer)
        ]
        for layer in (source.get_layer("fusion"), *shared_layers):
            target.get_layer(layer.name).set_weights(layer.get_weights())
        for name, projection in self.projections.items():
            encoder = source.encoder_of(name)
            input_kernels = [id(layer.kernel) for layer in all_layers(encoder) if isinstance(layer, WideDense)]
            for weight, target_weight in zip(encoder.weights, target.encoder_of(name).weights, strict=True):
                value = weight.numpy()
                target_weight.assign(convert_kernel(projection, value) if id(weight) in input_kernels else value)

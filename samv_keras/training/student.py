"""The model's twin over principal axes. It takes the same steps for a fraction of a wide view's cost."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from samv_data.schema import Schema, ViewSchema
from samv_data.view import View
from samv_keras.layers.wide_dense import WideDense
from samv_keras.model.fitting.fingerprint import all_layers
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import dtype_policy
from samv_keras.model.rows import Rows
from samv_keras.training.axes import ViewAxes


class Student:
    """Starts from the model's weights. It has no dropout: its rows are made up, and as many as it needs.

    A view with no axes, which the teacher cannot read, is one column that is always absent.
    """

    def __init__(self, model: SAMVModel, axes: dict[str, ViewAxes]) -> None:
        self.model, self.axes = model, axes
        widths = {name: own.width for name, own in axes.items()}
        views = tuple(ViewSchema(view.name, view.input, widths.get(view.name, 1)) for view in model.schema.views)
        with dtype_policy(model.get_layer("view_stack").dtype_policy.name):
            config = replace(model.config, scaling="none", encoder="dense", dropout=0.0)
            self.twin = SAMVModel(Schema(views, model.task), config)
            self.scores = self.twin.network.until(self.twin.network.scores)
        self._copy(model, self.twin, ViewAxes.to_student)

    def whole(self, rows: Rows) -> Rows:
        """Rows along the axes, with the other views too."""
        absent = View.absent(len(rows), (1,))
        return replace(rows, views={name: rows.views.get(name, absent) for name in self.twin.schema.names})

    def hand_back(self) -> None:
        self._copy(self.twin, self.model, ViewAxes.from_student)

    def _copy(self, source: SAMVModel, target: SAMVModel, turn: Callable[[ViewAxes, np.ndarray], np.ndarray]) -> None:
        for name in ("fusion", "head", source.network.last.name):
            target.get_layer(name).set_weights(source.get_layer(name).get_weights())
        for name, axes in self.axes.items():
            given, taking = source.encoder_of(name), target.encoder_of(name)
            first = [id(layer.kernel) for layer in all_layers(given) if isinstance(layer, WideDense)]
            for old, new in zip(given.weights, taking.weights, strict=True):
                new.assign(turn(axes, old.numpy()) if id(old) in first else old.numpy())

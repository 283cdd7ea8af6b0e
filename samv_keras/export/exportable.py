"""What the exporters need to know of a model, whether it is from `build_model` or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np

from samv_data.schema import Schema
from samv_keras.layers.scaling import ViewScaling
from samv_keras.model.conformal import ConformalCalibration
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import Output


@dataclass(frozen=True, eq=False)
class Exportable:
    """A model as views in and named tensors out.

    Attributes:
        network: Takes a dict of float32 views, in which NaN is absent, and returns the outputs under their exported
            names. It has no optimizer.
        difference_units: For each output that is a prediction, a function from its values to what a difference from
            them is measured in. The other outputs are diagnostics, such as the attention.
        scalings: The scaling layer of each view that is known to have one.
        targets: The outputs whose head is known, and which therefore come with decisions such as `class_id`.
        required_views: Those that the model cannot do without.
        conformal: The thresholds of the first target's prediction sets or intervals.
    """

    schema: Schema
    network: keras.Model
    difference_units: dict[str, Callable[[np.ndarray], np.ndarray]]
    scalings: dict[str, ViewScaling]
    targets: tuple[Output, ...] = ()
    required_views: tuple[str, ...] = ()
    conformal: ConformalCalibration | None = None

    @classmethod
    def of(cls, model: SAMVModel) -> "Exportable":
        outputs = model.network.outputs
        predictions = {output.output_layer.name: output.predictions for output in outputs}
        return cls(
            model.schema,
            model.network.submodel(predictions | model.network.backbone.diagnostics),
            {output.output_layer.name: output.output_layer.difference_unit for output in outputs},
            {name: model.scaling_of(name) for name in model.schema.names},
            outputs,
            conformal=model.conformal,
        )

"""The graph of SAMVDPC: a backbone, and a head for each target.

Stored weights are matched to this graph, so a change to it needs a new format version.
"""

from dataclasses import dataclass

import keras

from samv_data.schema import Schema
from samv_data.targets.base import Target
from samv_data.task import Task
from samv_keras.heads import head_for
from samv_keras.heads.base import Head
from samv_keras.heads.output_layers import Calibration, OutputLayer
from samv_keras.layers.head import DiversityHead
from samv_keras.masking import Tensor
from samv_keras.model.backbone import Backbone, apply_backbone
from samv_keras.model.config import NetworkConfig
from samv_keras.model.custom_layers import apply_head_layer, make_layer
from samv_keras.model.scopes import allowing_any_input_key

HEAD_LAYER_NAMES = ("head", "scores", "probabilities", "predictions")


@dataclass(frozen=True, eq=False)
class Output:
    """One target's end of the graph.

    Attributes:
        prefix: Begins the names of its layers and of its exported outputs. It is empty in a model with one target.
        head_layer: Computes `scores` from the fused rows.
        output_layer: Computes `predictions` from the scores.
    """

    head: Head
    prefix: str
    head_layer: keras.layers.Layer
    scores: Tensor
    output_layer: OutputLayer
    predictions: Tensor


@dataclass(frozen=True, eq=False)
class Network:
    backbone: Backbone
    outputs: tuple[Output, ...]

    @property
    def predictions(self) -> Tensor | dict[str, Tensor]:
        """What the model returns: one tensor, or with several targets a dict by their names."""
        by_name = {output.head.target.name: output.predictions for output in self.outputs}
        return by_name if len(by_name) > 1 else self.outputs[0].predictions

    @property
    def calibrations(self) -> list[Calibration]:
        """One for each target."""
        return [output.output_layer.get_calibration() for output in self.outputs]

    def submodel(self, outputs: Tensor | list[Tensor] | dict[str, Tensor]) -> keras.Model:
        """A plain Keras model with the same inputs and weights, which ends at these tensors."""
        with allowing_any_input_key():
            return keras.Model(self.backbone.inputs, outputs, name="submodel")


def build_network(schema: Schema, config: NetworkConfig) -> Network:
    head_layer_names = [prefix + name for prefix in _prefixes(schema.task) for name in HEAD_LAYER_NAMES]
    return add_outputs(apply_backbone(schema.views, config, head_layer_names), schema.task, config)


def add_outputs(backbone: Backbone, task: Task, config: NetworkConfig) -> Network:
    targets = zip(task.targets, _prefixes(task), strict=True)
    return Network(backbone, tuple(_build_output(target, prefix, backbone.fused, config) for target, prefix in targets))


def _prefixes(task: Task) -> list[str]:
    return [f"{target.name}_" for target in task.targets] if len(task.targets) > 1 else [""]


def _build_output(target: Target, prefix: str, fused: Tensor, config: NetworkConfig) -> Output:
    head_layer = make_layer(
        DiversityHead if isinstance(config.head, str) else config.head,
        name=f"{prefix}head",
        options={
            "units": config.head_units,
            "dropout": config.dropout,
            "activation": None,
            "linear_path": config.linear_path,
        },
        arguments=(target.n_outputs,),
    )
    scores = apply_head_layer(head_layer, fused, target.n_outputs, scores_name=f"{prefix}scores")
    head = head_for(target)
    output_layer = head.output_layer()
    output_layer.name = prefix + output_layer.name
    return Output(head, prefix, head_layer, scores, output_layer, output_layer(scores))

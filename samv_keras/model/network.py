"""The graph of SAMVDPC: scaling and an encoder for each view, a fusion, a head."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras

from samv_data.errors import InputError
from samv_data.schema import Schema, ViewSchema
from samv_keras.layers.fusions import FUSIONS
from samv_keras.layers.head import DiversityHead
from samv_keras.layers.scaling import ViewScaling
from samv_keras.layers.stack import ViewStack
from samv_keras.masking import Tensor
from samv_keras.model.config import Config
from samv_keras.model.encoders import dense_views, encode
from samv_keras.model.plugins import fuse, head_scores, make_layer
from samv_keras.tasks.outputs import Output

SHARED_LAYERS = ("view_stack", "fusion", "head", "scores", "probabilities", "predictions")


@dataclass(frozen=True, eq=False)
class Network:
    """The ends and stages of the graph. `inputs` has the user's view names as keys."""

    inputs: dict[str, Tensor]
    fused: Tensor
    attention: Tensor | None
    scores: Tensor
    output: Tensor
    last: Output

    def until(self, outputs: Any) -> keras.Model:
        """A plain Keras model with the same inputs and weights, which ends at these tensors."""
        with own_input_names():
            return keras.Model(self.inputs, outputs, name="part")


@contextmanager
def own_input_names() -> Iterator[None]:
    """The keys of a model's inputs are the user's names, which Keras cannot always carry as names of tensors."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "When providing `inputs` as a dict")
        yield


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Layers made in this block, a user's too, start alike for one seed: Keras seeds them from Python's `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def dtype_policy(name: str | None) -> Iterator[None]:
    """Layers made in this block compute under this policy, or with None under Keras's global one."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def release_kernels() -> None:
    """Between many fits: TensorFlow caches a kernel for every new name of a variable."""
    with dtype_policy(None):  # Clearing would reset it.
        keras.backend.clear_session()


def assemble(schema: Schema, config: Config) -> Network:
    """Stored weights are matched to this graph, so a change to it needs a new format version."""
    units = config.per_view("encoder_units", schema.names)
    if len({widths[-1] for widths in units.values()}) > 1:
        raise InputError(f"Every encoder must end in the same width, but encoder_units is {units}.")
    scalings, encoders = (config.per_view(option, schema.names) for option in ("scaling", "encoder"))
    task, dense = schema.task, dense_views(schema, config)
    inputs, codes, present = view_inputs(schema), [], []
    for view in schema.views:
        second = config.second_scaling and view.name in dense
        scaling = ViewScaling(scalings[view.name], _category_counts(view), second, name=f"{view.input}_scaling")
        scaled, found = scaling(inputs[view.name])
        codes.append(encode(view, encoders[view.name], units[view.name], config, scaled, found))
        present.append(found)
    z, mask = ViewStack(config.dropout * config.drop_views, name="view_stack")(codes, present)

    offered = {name: getattr(config, name) for name in ("attention_units", "hops", "penalty", "dropout")}
    fusion = FUSIONS[config.fusion] if isinstance(config.fusion, str) else config.fusion
    fused, attention = fuse(make_layer(fusion, "fusion", offered), z, mask)

    offered = {
        "units": config.head_units,
        "dropout": config.dropout,
        "activation": None,
        "linear_path": config.linear_path,
    }
    head = make_layer(DiversityHead if isinstance(config.head, str) else config.head, "head", offered, task.outputs)
    scores, last = head_scores(head, fused, task.outputs), task.output_layer()
    return Network(inputs, fused, attention, scores, last(scores), last)


def view_inputs(schema: Schema) -> dict[str, Tensor]:
    taken = {*SHARED_LAYERS, *(f"{view.input}_{part}" for view in schema.views for part in ("scaling", "encoder"))}
    return {
        # No view's input has a hyphen, so a view called "head" cannot collide again.
        view.name: keras.Input(view.shape, dtype="float32", name=view.input + "-input" * (view.input in taken))
        for view in schema.views
    }


def _category_counts(view: ViewSchema) -> list[list[int]]:
    columns, categories = view.columns or (), {} if view.kind == "tokens" else view.categories
    return sorted([columns.index(column), len(found)] for column, found in categories.items())

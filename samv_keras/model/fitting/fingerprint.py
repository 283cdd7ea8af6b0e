"""When two models take exactly the same training step, and so can share its compiled form."""

import json
import re
from collections.abc import Iterator
from typing import Any

import keras

STEP_METHODS = {"call", "train_step", "test_step", "compute_loss", "compute_metrics"}
# What reaches a step only through a variable's value, or not at all.
NOT_COMPILED = {"seed", "shared_object_id", "schedule", "decay_epochs", "warmup_epochs", "plateau_epochs"}
# A user's class or function can depend on anything, and its config need not say so.
FOREIGN = re.compile(r'"module": (?!"keras[."]|"samv_keras\.|null)|"class_name": "(function|__lambda__)"')


def state_variables(model: keras.Model) -> list[keras.Variable]:
    """Every variable that a step can touch, in an order that models with one fingerprint share."""
    found = [*model.variables, *model.optimizer.variables, *model.metrics_variables]
    return list({id(variable): variable for variable in found}.values())


def all_layers(layer: keras.layers.Layer) -> Iterator[keras.layers.Layer]:
    """The layers inside this one, at any depth."""
    seen, waiting = {id(layer)}, [layer]
    while waiting:
        parent = waiting.pop()
        members = parent.layers if isinstance(parent, keras.Model) else keras.tree.flatten(list(vars(parent).values()))
        for member in members:
            if isinstance(member, keras.layers.Layer) and id(member) not in seen:
                seen.add(id(member))
                waiting.append(member)
                yield member


def fingerprint(model: keras.Model) -> str | None:
    """Text that settles the model's step, or None if the step runs any code but Keras's and ours."""
    layers = list(all_layers(model))
    for part in (model, *layers):
        if not type(part).__module__.startswith(("keras.", "samv_keras.")) or STEP_METHODS & vars(part).keys():
            return None
    if getattr(model.optimizer, "inner_optimizer", model.optimizer).weight_decay:
        return None  # An optimizer's config does not say which variables it spares.
    variables = [
        (variable.shape, variable.dtype, variable.trainable, variable.regularizer, variable.constraint)
        for variable in state_variables(model)
    ]
    parts = [type(model).__name__, [(type(layer).__name__, layer.get_config()) for layer in layers], variables]
    try:
        described = keras.saving.serialize_keras_object([*parts, model.optimizer, model.get_compile_config()])
    except (NotImplementedError, TypeError):  # A user's object with no config.
        return None
    text = json.dumps(_compiled_part(described), sort_keys=True)
    return None if FOREIGN.search(text) else text


def _compiled_part(config: Any) -> Any:
    if isinstance(config, list | tuple):
        return [_compiled_part(item) for item in config]
    if not isinstance(config, dict):
        return config
    dropped = set(NOT_COMPILED)
    if isinstance(config.get("learning_rate"), float):
        dropped |= {"learning_rate", "decay_rate", "name"}
    return {key: _compiled_part(value) for key, value in config.items() if key not in dropped}

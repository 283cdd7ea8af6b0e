"""Adam's update, on a Keras optimizer's own variables, in a form that a `keras.StatelessScope` can record.

On TensorFlow, Keras refuses `stateless_apply`, and `apply` writes past the scope. This form also makes a smaller
graph, since the step size is worked out once and not for each weight. Tests hold it equal to Keras's Adam.
"""

import keras
from keras import ops

from samv_keras.masking import Tensor
from samv_keras.model.schedules import ScheduledAdam

# The options of Keras's Adam that this update leaves out.
EXTRA_OPTIONS = (
    "amsgrad",
    "clipnorm",
    "global_clipnorm",
    "clipvalue",
    "use_ema",
    "loss_scale_factor",
    "gradient_accumulation_steps",
)


def adam_settings(optimizer: keras.optimizers.Optimizer, weights: list[keras.Variable]) -> tuple[float, ...] | None:
    """The numbers that `apply_adam` compiles in, or None if it would not do what this built optimizer does."""
    if type(optimizer) is keras.optimizers.LossScaleOptimizer:
        settings = adam_settings(optimizer.inner_optimizer, weights)
        return None if settings is None else (*settings, optimizer.dynamic_growth_steps)
    is_plain_adam = (
        type(optimizer) in (keras.optimizers.Adam, ScheduledAdam)
        and not any(getattr(optimizer, option) for option in EXTRA_OPTIONS)
        and (not optimizer.weight_decay or getattr(optimizer, "decays_every_weight", False))
        and isinstance(optimizer.learning_rate, keras.Variable)
        and _was_built_for(optimizer, weights)
    )
    return (
        (optimizer.beta_1, optimizer.beta_2, optimizer.epsilon, optimizer.weight_decay or 0) if is_plain_adam else None
    )


def apply_adam(
    optimizer: keras.optimizers.Optimizer, gradients: list[Tensor | None], weights: list[keras.Variable]
) -> None:
    """As `optimizer.apply(gradients, weights)`, for use inside a stateless scope."""
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        _apply_scaled_gradients(optimizer, gradients, weights)
        return
    step = ops.cast(optimizer.iterations + 1, "float32")
    first_correction = 1 - ops.power(ops.cast(optimizer.beta_1, "float32"), step)
    second_correction = 1 - ops.power(ops.cast(optimizer.beta_2, "float32"), step)
    step_size = optimizer.learning_rate * ops.sqrt(second_correction) / first_correction

    momentums, velocities = _moments(optimizer, "momentum"), _moments(optimizer, "velocity")
    for weight, gradient, momentum, velocity in zip(weights, gradients, momentums, velocities, strict=True):
        if gradient is None:
            continue
        momentum.assign(momentum.value + (gradient - momentum.value) * (1 - optimizer.beta_1))
        velocity.assign(velocity.value + (gradient * gradient - velocity.value) * (1 - optimizer.beta_2))
        if optimizer.weight_decay:
            weight.assign(weight.value * (1 - optimizer.weight_decay * optimizer.learning_rate))
        weight.assign(weight.value - momentum.value * step_size / (ops.sqrt(velocity.value) + optimizer.epsilon))
    optimizer.iterations.assign_add(1)


def _apply_scaled_gradients(
    optimizer: keras.optimizers.LossScaleOptimizer, gradients: list[Tensor | None], weights: list[keras.Variable]
) -> None:
    """Mixed float16: a step that overflows is skipped and halves the scale. A long run with none doubles it."""
    scale = optimizer.dynamic_scale.value
    finite = ops.all(ops.stack([ops.all(ops.isfinite(gradient)) for gradient in gradients if gradient is not None]))

    variables = [*weights, *optimizer.inner_optimizer.variables]
    old_values = [variable.value for variable in variables]
    unscaled = [None if gradient is None else gradient / scale for gradient in gradients]
    apply_adam(optimizer.inner_optimizer, unscaled, weights)
    for variable, old_value in zip(variables, old_values, strict=True):
        variable.assign(ops.where(finite, variable.value, old_value))

    finite_steps = ops.where(finite, optimizer.step_counter + 1, 0)
    grows = ops.equal(finite_steps, optimizer.dynamic_growth_steps)
    optimizer.step_counter.assign(ops.where(grows, 0, finite_steps))
    optimizer.dynamic_scale.assign(ops.where(grows, scale * 2, ops.where(finite, scale, scale / 2)))


def _moments(adam: keras.optimizers.Adam, kind: str) -> list[keras.Variable]:
    return [variable for variable in adam.variables if variable.name.endswith(f"_{kind}")]


def _was_built_for(adam: keras.optimizers.Adam, weights: list[keras.Variable]) -> bool:
    """Whether it has moments for just these weights, in their order. Keras names a moment after its weight."""
    names = [weight.path.replace("/", "_") for weight in weights]
    return all(
        [moment.name for moment in _moments(adam, kind)] == [f"{name}_{kind}" for name in names]
        for kind in ("momentum", "velocity")
    )

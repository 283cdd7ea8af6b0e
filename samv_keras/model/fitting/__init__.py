"""`fit`: picks the fastest loop that can serve the call. docs/performance.md lists the cases."""

import inspect
import weakref
from typing import Any

import keras

from samv_data.errors import warn
from samv_keras.model.fitting.batches import Batches, Reshuffle, first_batch, inference_batch_size
from samv_keras.model.fitting.epochs import Logs, Steps, run_epochs
from samv_keras.model.fitting.fingerprint import all_layers, fingerprint
from samv_keras.model.fitting.hooks import needs_every_batch
from samv_keras.model.fitting.replicas import ReplicaSteps, replica_count, seed_replicas_apart
from samv_keras.model.rows import Rows

_built: "weakref.WeakSet[keras.metrics.Metric]" = weakref.WeakSet()


def fit_model(
    model: keras.Model,
    train: Any,
    validation: Any = None,
    *,
    batch_size: int,
    seed: int | None,
    callbacks: list[keras.callbacks.Callback],
    epochs: int,
    verbose: Any,
    xla: bool = True,
    epoch_rows: int | None = None,
    validation_batch_size: int | None = None,
    initial_epoch: int = 0,
    validation_freq: Any = 1,
    **stream_options: Any,
) -> keras.callbacks.History:
    """Trains on Rows, shuffled unless `seed` is None, or on a stream. `stream_options` are Keras's own arguments."""
    loop = {"epochs": epochs, "initial_epoch": initial_epoch, "validation_freq": validation_freq, "verbose": verbose}
    if isinstance(train, Rows):
        train = Batches(train, batch_size, seed, epoch_rows)
        callbacks = [Reshuffle(train, int(model.optimizer.iterations.numpy()), initial_epoch), *callbacks]
    if isinstance(validation, Rows):
        validation = Batches(validation, validation_batch_size or batch_size)
    steps = None
    if replica_count(model) > 1:
        seed_replicas_apart(model)
        restores = any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in callbacks)
        if not (restores or stream_options.get("class_weight") or inspect.isgenerator(train)):
            steps = _replica_steps(model, train, validation, **stream_options)
    elif xla and not any(stream_options.values()) and _can_compile(model, train, validation, callbacks):
        steps = _compiled_steps(model, train, validation, may_rebatch=validation_batch_size is None)
    if steps:
        return run_epochs(model, *steps, callbacks, **loop)
    # Batches shuffles itself. Keras shuffles only a user's own PyDataset.
    shuffle = seed is not None and isinstance(train, keras.utils.PyDataset) and not isinstance(train, Batches)
    arguments = {"validation_data": validation, "callbacks": callbacks, "shuffle": shuffle}
    return keras.Model.fit(model, train, **arguments, **loop, **stream_options)


def build_state(model: keras.Model, source: Any) -> None:
    """Makes the optimizer's and the metrics' variables, which a compiled loop cannot make."""
    import tensorflow as tf

    with model.distribute_strategy.scope():
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        if model.metrics[0] not in _built:  # The loss's metric is new after each `compile`.
            batch = keras.tree.map_structure(tf.convert_to_tensor, first_batch(source))
            if replica_count(model) > 1:
                model.distribute_strategy.run(model.test_step, (batch,))
            else:
                model.test_step(batch)
            _built.add(model.metrics[0])


def _can_compile(model: keras.Model, train: Any, validation: Any, callbacks: list[keras.callbacks.Callback]) -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return (
        isinstance(train, Batches)
        and isinstance(validation, Batches | None)
        and not (model.run_eagerly or tf.config.functions_run_eagerly() or keras.config.max_steps_per_epoch())
        and not _has_strategy(model)
        and all(layer.supports_jit for layer in all_layers(model))
        and not any(needs_every_batch(callback) for callback in callbacks)
    )


def _has_strategy(model: keras.Model) -> bool:
    import tensorflow as tf

    with model.distribute_strategy.scope():
        return tf.distribute.has_strategy()


def _compiled_steps(
    model: keras.Model, train: Batches, validation: Batches | None, may_rebatch: bool
) -> tuple[Steps, Steps | None] | None:
    from samv_keras.model.fitting.compiled import CompiledSteps

    build_state(model, train)
    known = fingerprint(model)
    # Keras's own losses and metrics are means over samples, so fewer, larger batches give the same scores.
    if validation and may_rebatch and known and getattr(model.loss, "reduction", None) in (None, "sum_over_batch_size"):
        validation = Batches(validation.rows, max(validation.batch_size, inference_batch_size(validation.rows)))
    try:
        training = CompiledSteps(model, known, train, training=True)
        return training, None if validation is None else CompiledSteps(model, known, validation, training=False)
    except Exception as error:  # A fault that is not XLA's will be raised again, by Keras's loop.
        warn(f"XLA cannot compile this model, so fit takes Keras's slower loop. {str(error).strip()[:300]}")
        return None


def _replica_steps(
    model: keras.Model, train: Any, validation: Any, steps_per_epoch: Any = None, validation_steps: Any = None, **_: Any
) -> tuple[Steps, Steps | None]:
    build_state(model, train)
    scoring = None if validation is None else ReplicaSteps(model, validation, validation_steps, training=False)
    return ReplicaSteps(model, train, steps_per_epoch, training=True), scoring


def evaluate_on_replicas(model: keras.Model, source: Any, steps: int | None, callbacks: Any, verbose: Any) -> Logs:
    build_state(model, source)
    scoring = ReplicaSteps(model, source, steps, training=False)
    settings = {"verbose": verbose, "epochs": 1, "steps": scoring.count}
    hooks = keras.callbacks.CallbackList(callbacks, add_progbar=verbose != 0, model=model, **settings)
    hooks.on_test_begin()
    logs = scoring.run(hooks.on_test_batch_begin, hooks.on_test_batch_end)
    hooks.on_test_end(logs)
    return logs

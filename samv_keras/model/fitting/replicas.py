"""Training on several replicas under `tf.distribute`, which needs more than Keras gives."""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import keras
from keras import ops

from samv_keras.masking import Tensor
from samv_keras.model.fitting.batches import Batches, KerasBatch, first_batch
from samv_keras.model.fitting.epochs import BatchHooks, Logs, plain_logs
from samv_keras.model.rows import Stream
from samv_keras.sublayers import all_layers


def replica_count(model: keras.Model) -> int:
    return model.distribute_strategy.num_replicas_in_sync if keras.backend.backend() == "tensorflow" else 1


def strategy_scope(model: keras.Model) -> AbstractContextManager[object]:
    """Where variables that train beside the model's must be made."""
    return model.distribute_strategy.scope() if keras.backend.backend() == "tensorflow" else nullcontext()


def is_distributed(model: keras.Model) -> bool:
    """Whether the model was built under a strategy, even one of a single device, or under a Keras distribution."""
    if keras.backend.backend() != "tensorflow":
        return keras.distribution.distribution() is not None
    import tensorflow as tf

    with strategy_scope(model):
        return tf.distribute.has_strategy()


def with_replica_share(model: keras.Model, loss: Tensor, rows: Tensor) -> Tensor:
    """This replica's loss, such that the summed gradients are those of the whole batch on one device.

    Keras weighs the replicas alike, however many of the batch's `rows` each got.
    """
    replicas = replica_count(model)
    if replicas == 1:
        return loss
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    if context is None or not tf.distribute.has_strategy() or isinstance(loss, keras.KerasTensor):
        return loss
    rows = ops.cast(rows, loss.dtype)
    weighted_loss = loss * (replicas * rows / context.all_reduce("SUM", rows))
    # Only the gradient is weighted. Keras's loss metric already weighs the value by rows.
    return weighted_loss + ops.stop_gradient(loss - weighted_loss)


def seed_replicas_apart(model: keras.Model) -> None:
    """Replicas start with copies of one seed, and would all drop the same units."""
    import tensorflow as tf

    @tf.function
    def replica_id() -> Tensor:
        return tf.identity(tf.distribute.get_replica_context().replica_id_in_sync_group)

    strategy = model.distribute_strategy
    replica_ids = strategy.experimental_local_results(strategy.run(replica_id))
    for layer in all_layers(model):
        generator = getattr(layer, "seed_generator", None)
        if generator is None:
            continue
        copies = strategy.experimental_local_results(generator.state.value)
        seed, draws_done = copies[0].numpy()
        for copy, replica in zip(copies, replica_ids, strict=True):
            copy.assign([seed ^ int(replica), draws_done])


class ReplicaPass:
    """A pass in which each replica takes its part of every batch. Every worker holds the same data.

    Keras's own loop fails on several machines, and on several devices if a first batch falls unevenly among them.
    """

    def __init__(self, model: keras.Model, source: Stream, max_steps: int | None, training: bool) -> None:
        import tensorflow as tf

        self.model = model
        self.source = source
        self.training = training
        self.batch_count = max_steps or (len(source) if isinstance(source, Batches) else None)
        self._unread: Iterator[object] = iter(())

        strategy = model.distribute_strategy
        keras_step = model.train_step if training else model.test_step
        example = tf.nest.map_structure(tf.convert_to_tensor, first_batch(source))
        with strategy.scope():  # Variables must be made here, not while the step is traced.
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
            strategy.run(model.test_step, (example,))  # Builds the metrics.

        def step_on_replica(batch: KerasBatch) -> None:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            keras_step(tf.nest.map_structure(lambda array: array[replica :: strategy.num_replicas_in_sync], batch))

        batch_spec = tf.nest.map_structure(lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), example)
        self.take_step = tf.function(
            lambda batch: strategy.run(step_on_replica, (batch,)), input_signature=[batch_spec], autograph=False
        )

    def run(self, hooks: BatchHooks) -> Logs:
        self.model.reset_metrics()
        logs = {}
        for step, batch in enumerate(itertools.islice(self._batches(), self.batch_count)):
            hooks.begin(step)
            self.take_step(batch)
            logs = plain_logs(self.model.get_metrics_result())
            hooks.end(step, logs)
            if self.training and self.model.stop_training:
                break
        return dict(logs)

    def _batches(self) -> Iterator[object]:
        """Training goes on where `steps_per_epoch` cut the last pass short, as in Keras. Validation starts anew."""
        next_batch = next(self._unread, None) if self.training else None
        if next_batch is not None:
            return itertools.chain([next_batch], self._unread)
        self._unread = iter(self.source)
        return self._unread


def evaluate_on_replicas(
    model: keras.Model,
    source: Stream,
    steps: int | None,
    callbacks: list[keras.callbacks.Callback] | None,
    verbose: int | str,
) -> Logs:
    """Keras's `evaluate`, for a model with several replicas."""
    evaluation = ReplicaPass(model, source, steps, training=False)
    callback_list = keras.callbacks.CallbackList(
        callbacks, add_progbar=verbose != 0, model=model, verbose=verbose, epochs=1, steps=evaluation.batch_count
    )
    callback_list.on_test_begin()
    logs = evaluation.run(BatchHooks(callback_list.on_test_batch_begin, callback_list.on_test_batch_end))
    callback_list.on_test_end(logs)
    return logs

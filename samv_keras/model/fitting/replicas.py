"""What training on several replicas under tf.distribute needs beyond Keras."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
from keras import ops

from samv_keras.masking import Tensor
from samv_keras.model.fitting.batches import Batches, first_batch
from samv_keras.model.fitting.epochs import Logs, plain_logs
from samv_keras.model.fitting.fingerprint import all_layers


def replica_count(model: keras.Model) -> int:
    return model.distribute_strategy.num_replicas_in_sync if keras.backend.backend() == "tensorflow" else 1


def strategy_scope(model: keras.Model) -> AbstractContextManager[Any]:
    """Where variables that train beside the model's must be made."""
    return model.distribute_strategy.scope() if keras.backend.backend() == "tensorflow" else nullcontext()


def with_replica_share(model: keras.Model, loss: Tensor, rows: Tensor) -> Tensor:
    """This replica's loss, such that the summed gradients are those of the whole batch on one device.

    Keras weighs the replicas alike, however the batch fell among them.
    """
    count = replica_count(model)
    if count == 1:
        return loss
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    if context is None or not tf.distribute.has_strategy() or isinstance(loss, keras.KerasTensor):
        return loss
    rows = ops.cast(rows, loss.dtype)
    weighted = loss * (count * rows / context.all_reduce("SUM", rows))
    return weighted + ops.stop_gradient(loss - weighted)  # Keras's loss metric already weighs by rows.


def seed_replicas_apart(model: keras.Model) -> None:
    """Replicas start with copies of one seed, and would all drop the same units."""
    import tensorflow as tf

    strategy = model.distribute_strategy
    ids = strategy.run(tf.function(lambda: tf.identity(tf.distribute.get_replica_context().replica_id_in_sync_group)))
    for layer in all_layers(model):
        if (generator := getattr(layer, "seed_generator", None)) is not None:
            copies = strategy.experimental_local_results(generator.state.value)
            seed, calls = copies[0].numpy()
            for copy, replica in zip(copies, strategy.experimental_local_results(ids), strict=True):
                copy.assign([seed ^ int(replica), calls])


class ReplicaSteps:
    """A pass in which each replica takes its part of every batch. Every worker holds the same data.

    Keras's own loop fails on several machines, and on several devices if a first batch falls unevenly among them.
    """

    def __init__(self, model: keras.Model, source: Any, limit: int | None, training: bool) -> None:
        import tensorflow as tf

        self.model, self.source, self.training = model, source, training
        self.count = limit or (len(source) if isinstance(source, Batches) else None)
        self.batches = iter(())
        strategy, take_step = model.distribute_strategy, model.train_step if training else model.test_step

        def own_part(batch: Any) -> None:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            take_step(tf.nest.map_structure(lambda x: x[replica :: strategy.num_replicas_in_sync], batch))

        specs = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype), first_batch(source))
        self.step = tf.function(lambda batch: strategy.run(own_part, (batch,)), [specs], autograph=False)

    def run(self, begin: Callable[[int], None], end: Callable[[int, Logs], None]) -> Logs:
        self.model.reset_metrics()
        logs = {}
        for index, batch in enumerate(itertools.islice(self._batches(), self.count)):
            begin(index)
            self.step(batch)
            logs = plain_logs(self.model.get_metrics_result())
            end(index, logs)
            if self.training and self.model.stop_training:
                break
        return dict(logs)

    def _batches(self) -> Any:
        """Training goes on where `steps_per_epoch` cut the last pass short, as in Keras."""
        first = list(itertools.islice(self.batches, 1)) if self.training else []
        if not first:
            self.batches = iter(self.source)
        return itertools.chain(first, self.batches)

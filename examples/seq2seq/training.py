"""Teacher forcing, with a checkpoint after each epoch."""

import hashlib
import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from samv_keras import InputError, attention
from seq2seq.batches import Batches, Pairs
from seq2seq.folders import EpochLogs, Setup, checkpoint_path, read_history, write_record
from seq2seq.model import EncoderDecoder

WARM_UP_SHARE = 0.08  # Of all steps.
REINFORCE_WEIGHT = 0.1  # As Xu et al. have it.


@dataclass(frozen=True)
class Settings:
    width: int
    epochs: int
    batch_tokens: int
    learning_rate: float
    dropout: float = 0.0
    smoothing: float = 0.0  # Label smoothing.
    seed: int = 0
    xla: bool = False  # It pays where a step is many small operations.


class Cost(NamedTuple):
    n_weights: int
    cpu_minutes: float


class TokenLoss(keras.losses.Loss):
    """Cross-entropy from logits. Keras smooths only one-hot targets, which are large for a vocabulary."""

    def __init__(self, smoothing: float) -> None:
        super().__init__(reduction="mean_with_sample_weight", dtype="float32")
        self.smoothing = smoothing

    def call(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        target_logits = ops.take_along_axis(logits, ops.cast(targets, "int32")[..., None], axis=-1)[..., 0]
        return ops.logsumexp(logits, -1) - (1 - self.smoothing) * target_logits - self.smoothing * ops.mean(logits, -1)


@dataclass
class TriangularSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """The rate rises along a line during the warm-up, and then falls along a line to zero."""

    peak_rate: float
    total_steps: int

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        progress = (ops.cast(step, "float32") + 0.5) / self.total_steps
        return self.peak_rate * ops.minimum(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))


def train(model: EncoderDecoder, pairs: Pairs, validation: Pairs, settings: Settings, folder: Path) -> Cost:
    """Carries on from what `folder` holds, and leaves the model at the epoch with the lowest validation loss."""
    batches = Batches(pairs, settings.batch_tokens, few_buckets=settings.xla)
    validation_batches = Batches(validation, settings.batch_tokens)
    trainer = _compile(model, batches, settings)
    predict_logits = tf.function(model, reduce_retracing=True)  # Validation has too few batches to repay XLA.

    n_weights = model.count_params()
    setup: Setup = {"attention": model.attention, "weights": n_weights, "hash": _hash_of(pairs, validation)}
    setup |= asdict(settings)
    history = read_history(folder, setup)
    write_record(folder, setup, history)  # Marks the folder as a training's before any checkpoint is in it.
    if history:
        trainer.load_weights(checkpoint_path(folder, len(history)))

    for epoch in range(len(history) + 1, settings.epochs + 1):
        batches.shuffle(settings.seed, epoch)
        start = time.process_time()
        (loss,) = trainer.fit(batches.dataset(), shuffle=False, verbose=int(sys.stdout.isatty())).history["loss"]
        val_loss = _mean_token_loss(predict_logits, validation_batches)
        if not math.isfinite(val_loss):
            raise InputError(f"Training diverged. Try a --learning-rate below {settings.learning_rate:g}.")
        history.append(EpochLogs(loss=loss, val_loss=val_loss, seconds=time.process_time() - start))
        trainer.save_weights(checkpoint_path(folder, epoch))
        write_record(folder, setup, history)
        _keep_best_and_last_checkpoints(folder, history)
        figures = ", ".join(f"{name} {value:.4g}" for name, value in history[-1].items())
        print(f"{folder}: epoch {epoch} of {settings.epochs}, {figures}", file=sys.stderr, flush=True)

    trainer.load_weights(checkpoint_path(folder, _best_epoch(history)))
    return Cost(n_weights, cpu_minutes=sum(logs["seconds"] for logs in history) / 60)


def _compile(model: EncoderDecoder, batches: Batches, settings: Settings) -> keras.Model:
    """The model to call `fit` on. It and its optimizer are built, so that a checkpoint can be loaded."""
    trainer = attention.Reinforce(model, REINFORCE_WEIGHT) if model.attention == "hard" else model
    (sources, tokens), _, _ = batches[0]
    trainer((sources[:1], tokens[:1]))
    schedule = TriangularSchedule(settings.learning_rate, total_steps=settings.epochs * len(batches))
    optimizer = keras.optimizers.Adam(schedule, beta_2=0.98, global_clipnorm=1.0)
    trainer.compile(optimizer, TokenLoss(settings.smoothing), jit_compile=settings.xla)
    optimizer.build(trainer.trainable_variables)
    return trainer


def _mean_token_loss(predict_logits: Callable[[tuple[np.ndarray, np.ndarray]], tf.Tensor], batches: Batches) -> float:
    """With no smoothing."""
    token_loss = TokenLoss(smoothing=0.0)
    total_loss = 0.0
    n_tokens = 0.0
    for inputs, targets, weights in batches:
        total_loss += float(token_loss(targets, predict_logits(inputs), weights)) * weights.sum()
        n_tokens += weights.sum()
    return float(total_loss / n_tokens)


def _hash_of(*parts: Pairs) -> str:
    digest = hashlib.sha256()
    for pairs in parts:
        for row in (*pairs.sources, *pairs.targets):
            digest.update(row.tobytes())
    return digest.hexdigest()


def _best_epoch(history: list[EpochLogs]) -> int:
    """Counted from 1."""
    return 1 + int(np.argmin([logs["val_loss"] for logs in history]))


def _keep_best_and_last_checkpoints(folder: Path, history: list[EpochLogs]) -> None:
    for epoch in range(1, len(history)):
        if epoch != _best_epoch(history):
            checkpoint_path(folder, epoch).unlink(missing_ok=True)

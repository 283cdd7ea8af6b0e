"""Teacher forcing, with a checkpoint after each epoch."""

import hashlib
import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from samv_data.errors import differences, refuse_changed, refuse_newer
from samv_data.files import write_atomically
from samv_keras import InputError, attention
from samv_keras.masking import Tensor
from seq2seq.batches import Batches, Pairs
from seq2seq.model import EncoderDecoder

RECORD, FORMAT = "training.json", 1
WARM_UP = 0.08  # The share of the steps in which the rate rises. It then falls to zero along a line.
SCORE_WEIGHT = 0.1  # Of REINFORCE's term, as Xu et al. have it.


@dataclass(frozen=True)
class Settings:
    width: int
    epochs: int
    batch_tokens: int
    learning_rate: float
    dropout: float = 0.0
    smoothing: float = 0.0
    seed: int = 0
    xla: bool = False  # It pays where a step is many small operations.


class TokenLoss(keras.losses.Loss):
    """Cross-entropy from logits. Keras smooths only one-hot targets, which are large for a vocabulary."""

    def __init__(self, smoothing: float) -> None:
        super().__init__(reduction="mean_with_sample_weight", dtype="float32")
        self.smoothing = smoothing

    def call(self, targets: Tensor, logits: Tensor) -> Tensor:
        right = ops.take_along_axis(logits, ops.cast(targets, "int32")[..., None], axis=-1)[..., 0]
        return ops.logsumexp(logits, -1) - (1 - self.smoothing) * right - self.smoothing * ops.mean(logits, -1)


def train(model: EncoderDecoder, pairs: Pairs, validation: Pairs, settings: Settings, folder: Path) -> dict[str, Any]:
    """Carries on from what `folder` holds, and leaves the model at the epoch with the lowest validation loss.

    Returns what it cost: the number of "weights", and the "minutes" of processor time.
    """
    batches, held = Batches(pairs, settings.batch_tokens, settings.xla), Batches(validation, settings.batch_tokens)
    trainer = _compiled(model, batches, settings)
    setup = {"attention": model.attention, "weights": model.count_params(), "hash": _hash(pairs, validation)}
    record = _record(folder, setup | asdict(settings))
    epochs, logits_of = record["epochs"], tf.function(model, reduce_retracing=True)
    if epochs:
        trainer.load_weights(_checkpoint(folder, len(epochs)))
    for epoch in range(len(epochs) + 1, settings.epochs + 1):
        batches.shuffle(settings.seed, epoch)
        start = time.process_time()
        logs = trainer.fit(batches.dataset(), shuffle=False, verbose=int(sys.stdout.isatty())).history
        epochs.append({"loss": logs["loss"][0], "val_loss": _mean_loss(logits_of, held)})
        epochs[-1]["seconds"] = time.process_time() - start
        if not math.isfinite(epochs[-1]["val_loss"]):
            raise InputError(f"Training diverged. Try a --learning-rate below {settings.learning_rate:g}.")
        trainer.save_weights(_checkpoint(folder, epoch))
        write_atomically(folder / RECORD, json.dumps(record, indent=1))
        for old in {*range(1, epoch)} - {_best(epochs)}:
            _checkpoint(folder, old).unlink(missing_ok=True)
        figures = ", ".join(f"{name} {value:.4g}" for name, value in epochs[-1].items())
        print(f"{folder}: epoch {epoch} of {settings.epochs}, {figures}", file=sys.stderr, flush=True)
    trainer.load_weights(_checkpoint(folder, _best(epochs)))
    return {"weights": setup["weights"], "minutes": sum(epoch["seconds"] for epoch in epochs) / 60}


def _compiled(model: EncoderDecoder, batches: Batches, settings: Settings) -> keras.Model:
    steps = settings.epochs * len(batches)
    trainer = attention.Reinforce(model, SCORE_WEIGHT) if model.attention == "hard" else model
    trainer(keras.tree.map_structure(lambda rows: rows[:1], batches[0][0]))
    optimizer = keras.optimizers.Adam(_UpAndDown(settings.learning_rate, steps), beta_2=0.98, global_clipnorm=1.0)
    trainer.compile(optimizer, TokenLoss(settings.smoothing), jit_compile=settings.xla)
    optimizer.build(trainer.trainable_variables)
    return trainer


@dataclass
class _UpAndDown(keras.optimizers.schedules.LearningRateSchedule):
    peak: float
    steps: int

    def __call__(self, step: Tensor) -> Tensor:
        done = (ops.cast(step, "float32") + 0.5) / self.steps
        return self.peak * ops.minimum(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def _mean_loss(logits_of: Callable[[Any], Tensor], batches: Batches) -> float:
    """A token's, with no smoothing. There are too few batches to repay XLA's compiling."""
    total = tokens = 0.0
    for inputs, targets, weights in batches:
        total += float(TokenLoss(0.0)(targets, logits_of(inputs), weights)) * weights.sum()
        tokens += weights.sum()
    return float(total / tokens)


def _record(folder: Path, setup: dict[str, Any]) -> dict[str, Any]:
    if not (folder / RECORD).exists():
        return {"format": FORMAT, "setup": setup, "epochs": []}
    record = json.loads((folder / RECORD).read_text())
    refuse_newer(folder, record["format"], FORMAT)
    refuse_changed(f"The training in {folder}", list(differences(record["setup"], setup)))
    return record


def _hash(*parts: Pairs) -> str:
    rows = (row.tobytes() for pairs in parts for row in (*pairs.sources, *pairs.targets))
    return hashlib.sha256(b"".join(rows)).hexdigest()


def _best(epochs: list[dict[str, float]]) -> int:
    return 1 + min(range(len(epochs)), key=lambda at: epochs[at]["val_loss"])


def _checkpoint(folder: Path, epoch: int) -> Path:
    return folder / f"epoch-{epoch}.weights.h5"

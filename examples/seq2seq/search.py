"""Beam search."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from scipy.special import log_softmax

from seq2seq.batches import padded, shifted
from seq2seq.model import EncoderDecoder
from seq2seq.text import END, PAD, START

BEAM = 5
BATCH = 64

# From each hypothesis's last token and its state, to the log probabilities of the next token and the next state.
Step = Callable[[np.ndarray, list[np.ndarray]], tuple[np.ndarray, list[np.ndarray]]]


def beam_search(step: Step, state: list[np.ndarray], beam: int, longest: np.ndarray) -> list[np.ndarray]:
    """For each row of `state`, the tokens with the best mean log probability among the last `beam` hypotheses.

    A row's search ends when all its hypotheses have ended, or have `longest[row]` tokens.
    """
    found: dict[int, np.ndarray] = {}
    rows = np.arange(len(longest))
    state = [np.repeat(part, beam, axis=0) for part in state]
    tokens = np.full((len(rows), beam, 1), START, "int32")
    scores = np.tile(np.where(np.arange(beam), -np.inf, 0.0), (len(rows), 1))
    while len(rows):
        logs, state = step(tokens[:, :, -1].ravel(), state)
        logs = logs.reshape(len(rows), beam, -1).copy()
        logs[:, :, [PAD, START]] = -np.inf
        logs[np.isin(tokens[:, :, -1], (PAD, END))] = np.where(np.arange(logs.shape[2]) == PAD, 0, -np.inf)
        totals = (scores[:, :, None].astype(logs.dtype) + logs).reshape(len(rows), -1)
        best = np.argpartition(totals, -beam, axis=1)[:, -beam:]
        parents, chosen = np.divmod(best, logs.shape[2])
        scores = np.take_along_axis(totals, best, axis=1)
        tokens = np.dstack([np.take_along_axis(tokens, parents[:, :, None], axis=1), chosen.astype("int32")])

        ended = np.isin(chosen, (PAD, END)) | np.isneginf(scores)
        done = ended.all(axis=1) | (tokens.shape[2] > longest[rows])
        for at in np.flatnonzero(done):
            written = tokens[at, :, 1:]
            winner = written[np.argmax(scores[at] / np.maximum((written != PAD).sum(axis=1), 1))]
            found[rows[at]] = winner[winner != PAD]
        kept = (parents + beam * np.arange(len(rows))[:, None])[~done].ravel()
        rows, tokens, scores, state = rows[~done], tokens[~done], scores[~done], [part[kept] for part in state]
    return [found[row] for row in range(len(longest))]


def generate(
    model: EncoderDecoder, sources: Sequence[np.ndarray], longest: Sequence[int], beam: int = BEAM
) -> list[np.ndarray]:
    """The model's answer to each source, of at most `longest` tokens."""
    begin, advance = (tf.function(method, reduce_retracing=True) for method in (model.begin, model.advance))

    def step(tokens: np.ndarray, state: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        logits, state, _ = advance(tf.constant(tokens[:, None]), [tf.constant(part) for part in state])
        return log_softmax(np.asarray(logits, "float32")[:, 0], axis=1), [np.asarray(part) for part in state]

    found: dict[int, np.ndarray] = {}
    order = np.argsort([len(source) for source in sources], kind="stable")
    for rows in np.array_split(order, -(-len(order) // BATCH)):
        state = [np.asarray(part) for part in begin(tf.constant(padded([sources[row] for row in rows])))]
        found.update(zip(rows, beam_search(step, state, beam, np.asarray(longest)[rows]), strict=True))
    return [found[row] for row in range(len(sources))]


def weights_of(model: EncoderDecoder, sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> np.ndarray:
    """(pairs, target tokens, steps of the memory): where the decoder looks as it writes each token."""
    state = model.begin(tf.constant(padded(sources)))
    return np.asarray(model.advance(tf.constant(shifted(padded(targets))), state)[2], "float32")

"""Beam search."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from scipy.special import log_softmax

from seq2seq.batches import decoder_inputs, stack_padded
from seq2seq.model import EncoderDecoder
from seq2seq.text import END, PAD, START

BEAM_SIZE = 5
BATCH_SIZE = 64

# From each hypothesis's last token and its state, to the log probabilities of the next token and the next state.
Step = Callable[[np.ndarray, list[np.ndarray]], tuple[np.ndarray, list[np.ndarray]]]


def beam_search(step: Step, state: list[np.ndarray], beam_size: int, max_lengths: np.ndarray) -> list[np.ndarray]:
    """For each row of `state`, the tokens with the best mean log probability among its last `beam_size` hypotheses.

    A row's search ends when all its hypotheses have ended, or have `max_lengths[row]` tokens.
    """
    best_by_row: dict[int, np.ndarray] = {}
    rows = np.arange(len(max_lengths))  # Those that are still searched.
    state = [np.repeat(part, beam_size, axis=0) for part in state]  # A row's hypotheses follow each other.
    tokens = np.full((len(rows), beam_size, 1), START, "int32")
    scores = np.full((len(rows), beam_size), -np.inf)
    scores[:, 0] = 0  # All hypotheses start alike, so only one may be extended.
    while len(rows):
        last_tokens = tokens[:, :, -1]
        log_probabilities, state = step(last_tokens.ravel(), state)
        log_probabilities = _forbid_tokens(log_probabilities.reshape(len(rows), beam_size, -1), last_tokens)
        parents, next_tokens, scores = _best_extensions(scores, log_probabilities)
        tokens = np.dstack([np.take_along_axis(tokens, parents[:, :, None], axis=1), next_tokens])

        has_ended = _is_end_or_padding(next_tokens) | np.isneginf(scores)
        is_done = has_ended.all(axis=1) | (tokens.shape[2] > max_lengths[rows])
        for index in np.flatnonzero(is_done):
            best_by_row[rows[index]] = _best_hypothesis(tokens[index, :, 1:], scores[index])

        # Each hypothesis goes on from its parent's state, and the finished rows leave.
        parent_positions = parents + beam_size * np.arange(len(rows))[:, None]
        state = [part[parent_positions[~is_done].ravel()] for part in state]
        rows, tokens, scores = rows[~is_done], tokens[~is_done], scores[~is_done]
    return [best_by_row[row] for row in range(len(max_lengths))]


def generate(
    model: EncoderDecoder, sources: Sequence[np.ndarray], max_lengths: Sequence[int], beam_size: int = BEAM_SIZE
) -> list[np.ndarray]:
    """The model's output for each source, as token ids."""
    encode = tf.function(model.encode, reduce_retracing=True)
    decode = tf.function(model.decode, reduce_retracing=True)

    def step(tokens: np.ndarray, state: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        logits, state, _ = decode(tf.constant(tokens[:, None]), [tf.constant(part) for part in state])
        return log_softmax(np.asarray(logits, "float32")[:, 0], axis=1), [np.asarray(part) for part in state]

    output_by_row: dict[int, np.ndarray] = {}
    by_length = np.argsort([len(source) for source in sources], kind="stable")  # So that batches need little padding.
    for rows in np.array_split(by_length, math.ceil(len(sources) / BATCH_SIZE)):
        batch = stack_padded([sources[row] for row in rows])
        state = [np.asarray(part) for part in encode(tf.constant(batch))]
        outputs = beam_search(step, state, beam_size, np.asarray(max_lengths)[rows])
        output_by_row.update(zip(rows, outputs, strict=True))
    return [output_by_row[row] for row in range(len(sources))]


def attention_weights(
    model: EncoderDecoder, sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]
) -> np.ndarray:
    """(pairs, target tokens, steps of the memory): where the decoder attends as it writes each token."""
    state = model.encode(tf.constant(stack_padded(sources)))
    _, _, weights = model.decode(tf.constant(decoder_inputs(stack_padded(targets))), state)
    return np.asarray(weights, "float32")


def _is_end_or_padding(tokens: np.ndarray) -> np.ndarray:
    return (tokens == END) | (tokens == PAD)


def _forbid_tokens(log_probabilities: np.ndarray, last_tokens: np.ndarray) -> np.ndarray:
    """A hypothesis never writes START or PAD. Once it has ended it writes only PAD, at no cost."""
    allowed = log_probabilities.copy()
    allowed[:, :, [PAD, START]] = -np.inf
    has_ended = _is_end_or_padding(last_tokens)
    allowed[has_ended] = -np.inf
    allowed[has_ended, PAD] = 0
    return allowed


def _best_extensions(scores: np.ndarray, log_probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The next beam. Each of its hypotheses' parent, new token and score, as (rows, beam size)."""
    n_rows, beam_size, vocabulary_size = log_probabilities.shape
    totals = (scores[:, :, None].astype(log_probabilities.dtype) + log_probabilities).reshape(n_rows, -1)
    best = np.argpartition(totals, -beam_size, axis=1)[:, -beam_size:]
    parents, next_tokens = np.divmod(best, vocabulary_size)
    return parents, next_tokens.astype("int32"), np.take_along_axis(totals, best, axis=1)


def _best_hypothesis(hypotheses: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The one with the best score for each token, without its padding."""
    lengths = np.maximum((hypotheses != PAD).sum(axis=1), 1)
    best = hypotheses[np.argmax(scores / lengths)]
    return best[best != PAD]

"""Decoders. `start` gives a first state, and a call reads more words: all in training, and one in the search.

A call returns a vector for each word, the next state, and the weights over the memory if it has any.
"""

from typing import Any

from keras import layers, ops

from samv_keras import attention
from samv_keras.masking import Tensor
from seq2seq.encoders import HEADS

# The distribution and the score of each kind. With "none", the context is always the memory's mean.
KINDS = {
    "additive": ("softmax", "additive"),
    "multiplicative": ("softmax", "multiplicative"),
    "sigmoid": ("sigmoid", "multiplicative"),
    "chain": ("chain", "multiplicative"),
    "hard": ("reinforce", "additive"),
}

Decoded = tuple[Tensor, list[Tensor], Tensor | None]


class Recurrent(layers.Layer):
    """tanh(U [context; state]). The context is not fed back, so that all words can attend at once."""

    def __init__(self, kind: str, width: int, dropout: float, lstm: bool = False, **scores: Any) -> None:
        super().__init__()
        self.rnn = (layers.LSTM if lstm else layers.GRU)(width, return_sequences=True, return_state=True)
        self.first_state = [layers.Dense(width, "tanh") for _ in self.rnn.state_size]
        self.attend = None if kind == "none" else attention.Attention(*KINDS[kind], **scores)
        self.mix, self.drop = layers.Dense(width, "tanh", use_bias=False), layers.Dropout(dropout)

    def start(self, memory: Tensor, mask: Tensor) -> list[Tensor]:
        return [layer(_mean(memory, mask)) for layer in self.first_state]

    def call(self, words: Tensor, memory: Tensor, seen: Tensor, real: Tensor, state: Any, training: bool) -> Decoded:
        queries, *state = self.rnn(self.drop(words, training=training), initial_state=state)
        if self.attend is None:
            context, weights = ops.ones_like(queries[:, :, :1]) * _mean(memory, seen)[:, None], None
        else:
            context, weights = self.attend(
                queries, memory, query_mask=real, value_mask=seen, return_attention_scores=True, training=training
            )
        return self.drop(self.mix(ops.concatenate([context, queries], axis=2)), training=training), state, weights


class Transformer(layers.Layer):
    """Its state is the words so far, which it reads again at each step."""

    def __init__(self, width: int, dropout: float, blocks: int = 2) -> None:
        super().__init__()
        self.width, self.positions, self.drop = width, attention.SinusoidalPositions(), layers.Dropout(dropout)
        self.blocks = [
            attention.TransformerDecoder(HEADS, 2 * width, dropout=dropout, norm_first=True) for _ in range(blocks)
        ]
        self.norm = layers.LayerNormalization()

    def start(self, memory: Tensor, mask: Tensor) -> list[Tensor]:
        return [ops.zeros((ops.shape(memory)[0], 0, self.width), memory.dtype)]

    def call(self, words: Tensor, memory: Tensor, seen: Tensor, real: Tensor, state: Any, training: bool) -> Decoded:
        so_far = ops.concatenate([state[0], words], axis=1)
        x = self.drop(self.positions(so_far), training=training)
        for block in self.blocks:
            x = block(x, memory, memory_mask=seen, training=training)
        return self.norm(x[:, ops.shape(state[0])[1] :]), [so_far], None


def _mean(memory: Tensor, mask: Tensor) -> Tensor:
    shares = ops.cast(mask, memory.dtype)[:, :, None]
    return ops.sum(memory * shares, axis=1) / ops.sum(shares, axis=1)

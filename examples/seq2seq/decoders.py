"""Decoders. `initial_state` gives a first state, and a call reads more words: all in training, and one in the search.

A call takes the embedded words, the encoder's memory, a mask for each of the two, and the state. It returns a vector
for each word, the next state, and the attention weights over the memory if it has any.
"""

import tensorflow as tf
from keras import layers, ops

from samv_keras import attention
from seq2seq.encoders import HEADS

# The distribution and the score of each kind of attention. With "none", the context is always the memory's mean.
KINDS = {
    "additive": ("softmax", "additive"),
    "multiplicative": ("softmax", "multiplicative"),
    "sigmoid": ("sigmoid", "multiplicative"),
    "chain": ("chain", "multiplicative"),
    "hard": ("reinforce", "additive"),
}

State = list[tf.Tensor]
DecoderOutput = tuple[tf.Tensor, State, tf.Tensor | None]


class Recurrent(layers.Layer):
    """tanh(U [context; state]). The context is not fed back, so that all words can attend at once."""

    def __init__(
        self, kind: str, width: int, dropout: float, lstm: bool = False, scaled: bool = False, bounded: bool = False
    ) -> None:
        super().__init__()
        rnn_class = layers.LSTM if lstm else layers.GRU
        self.rnn = rnn_class(width, return_sequences=True, return_state=True)
        self.first_state = [layers.Dense(width, "tanh") for _ in self.rnn.state_size]
        self.attend = None if kind == "none" else attention.Attention(*KINDS[kind], scaled=scaled, bounded=bounded)
        self.mix = layers.Dense(width, "tanh", use_bias=False)
        self.drop = layers.Dropout(dropout)

    def initial_state(self, memory: tf.Tensor, memory_mask: tf.Tensor) -> State:
        return [projection(_masked_mean(memory, memory_mask)) for projection in self.first_state]

    def call(
        self,
        words: tf.Tensor,
        memory: tf.Tensor,
        word_mask: tf.Tensor,
        memory_mask: tf.Tensor,
        state: State,
        training: bool,
    ) -> DecoderOutput:
        queries, *state = self.rnn(self.drop(words, training=training), initial_state=state)
        if self.attend is None:
            once_per_word = ops.ones_like(queries[:, :, :1])
            context = once_per_word * _masked_mean(memory, memory_mask)[:, None]
            weights = None
        else:
            context, weights = self.attend(
                queries,
                memory,
                query_mask=word_mask,
                value_mask=memory_mask,
                return_attention_scores=True,
                training=training,
            )
        outputs = self.mix(ops.concatenate([context, queries], axis=2))
        return self.drop(outputs, training=training), state, weights


class Transformer(layers.Layer):
    """Its state is the words so far, which it reads again at each step."""

    def __init__(self, width: int, dropout: float, blocks: int = 2) -> None:
        super().__init__()
        self.width = width
        self.positions = attention.SinusoidalPositions()
        self.drop = layers.Dropout(dropout)
        self.blocks = [
            attention.TransformerDecoder(HEADS, 2 * width, dropout=dropout, norm_first=True) for _ in range(blocks)
        ]
        self.norm = layers.LayerNormalization()

    def initial_state(self, memory: tf.Tensor, memory_mask: tf.Tensor) -> State:
        batch_size = ops.shape(memory)[0]
        return [ops.zeros((batch_size, 0, self.width), memory.dtype)]

    def call(
        self,
        words: tf.Tensor,
        memory: tf.Tensor,
        word_mask: tf.Tensor,
        memory_mask: tf.Tensor,
        state: State,
        training: bool,
    ) -> DecoderOutput:
        (earlier_words,) = state
        all_words = ops.concatenate([earlier_words, words], axis=1)
        x = self.drop(self.positions(all_words), training=training)
        for block in self.blocks:  # Each is causal, so the padding at the end needs no mask.
            x = block(x, memory, memory_mask=memory_mask, training=training)
        n_earlier = ops.shape(earlier_words)[1]
        return self.norm(x[:, n_earlier:]), [all_words], None


def _masked_mean(memory: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    weights = ops.cast(mask, memory.dtype)[:, :, None]
    return ops.sum(memory * weights, axis=1) / ops.sum(weights, axis=1)

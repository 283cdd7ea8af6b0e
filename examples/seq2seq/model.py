"""The encoder-decoder."""

import keras
import tensorflow as tf
from keras import ops

from seq2seq import decoders, encoders
from seq2seq.decoders import DecoderOutput, State
from seq2seq.text import PAD


class EncoderDecoder(keras.Model):
    """From (source, the target so far) to the logits of each next token.

    Args:
        encoder: One of `encoders`, or any Keras model with the same outputs.
        attention: "none", one of `decoders.KINDS`, or "transformer" for that decoder.
        vocabulary_size: The number of target tokens. One table embeds them and scores them.
        options: Of the recurrent decoder: `lstm` in place of its GRU, and `Attention`'s `scaled` and `bounded`.
    """

    def __init__(
        self,
        encoder: keras.Model,
        attention: str,
        vocabulary_size: int,
        width: int,
        dropout: float = 0,
        **options: bool,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.attention = attention
        self.width = width
        self.table = encoders.embedding(vocabulary_size, width)
        self.bias = self.add_weight(name="bias", shape=(vocabulary_size,), initializer="zeros")
        if attention == "transformer":
            self.decoder = decoders.Transformer(width, dropout)
        else:
            self.decoder = decoders.Recurrent(attention, width, dropout, **options)

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tf.Tensor:
        source, tokens = inputs
        logits, _, _ = self.decode(tokens, self.encode(source, training), training)
        return logits

    def encode(self, source: tf.Tensor, training: bool = False) -> State:
        """The state before the first token: the memory, its mask, and the decoder's. The batch is the first axis."""
        outputs = self.encoder(source, training=training)
        memory, memory_mask = outputs["memory"], outputs["mask"]
        return [memory, memory_mask, *self.decoder.initial_state(memory, memory_mask)]

    def decode(self, tokens: tf.Tensor, state: State, training: bool = False) -> DecoderOutput:
        """The logits after each of these tokens, the state after the last, and the attention weights."""
        memory, memory_mask, *decoder_state = state
        words = self.table(tokens) * self.width**0.5
        word_mask = ops.not_equal(tokens, PAD)
        vectors, decoder_state, weights = self.decoder(
            words, memory, word_mask, memory_mask, decoder_state, training=training
        )
        logits = self.table(vectors, reverse=True) + ops.cast(self.bias, vectors.dtype)
        return logits, [memory, memory_mask, *decoder_state], weights

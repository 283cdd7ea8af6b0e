"""The encoder-decoder."""

import keras
from keras import ops

from samv_keras.masking import Tensor
from seq2seq import decoders, encoders
from seq2seq.text import PAD


class EncoderDecoder(keras.Model):
    """From (source, the target so far) to the logits of each next token.

    Args:
        encoder: One of `encoders`, or any Keras model with the same outputs.
        attention: "none", one of `decoders.KINDS`, or "transformer" for that decoder.
        vocabulary: The number of target tokens. One table embeds them and scores them.
        options: Of the recurrent decoder: `lstm` in place of its GRU, and any of `Attention`, such as `bounded`.
    """

    def __init__(
        self, encoder: keras.Model, attention: str, vocabulary: int, width: int, dropout: float = 0, **options: bool
    ) -> None:
        super().__init__()
        self.encoder, self.attention, self.width = encoder, attention, width
        self.table = encoders.embedding(vocabulary, width)
        self.bias = self.add_weight(name="bias", shape=(vocabulary,), initializer="zeros")
        if attention == "transformer":
            self.decoder = decoders.Transformer(width, dropout)
        else:
            self.decoder = decoders.Recurrent(attention, width, dropout, **options)

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        source, tokens = inputs
        return self.advance(tokens, self.begin(source, training), training)[0]

    def begin(self, source: Tensor, training: bool = False) -> list[Tensor]:
        """The state before the first token. Each part has the batch as its first axis."""
        encoded = self.encoder(source, training=training)
        return [encoded["memory"], encoded["mask"], *self.decoder.start(encoded["memory"], encoded["mask"])]

    def advance(self, tokens: Tensor, state: list[Tensor], training: bool = False) -> decoders.Decoded:
        """The logits after each of these tokens, the state after the last, and the attention's weights."""
        memory, seen, *own = state
        words, real = self.table(tokens) * self.width**0.5, ops.not_equal(tokens, PAD)
        vectors, own, weights = self.decoder(words, memory, seen, real, own, training=training)
        return self.table(vectors, reverse=True) + ops.cast(self.bias, vectors.dtype), [memory, seen, *own], weights

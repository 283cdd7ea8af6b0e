"""Encoders: Keras models from a source to its "memory" (batch, steps, width) and the "mask" of its real steps."""

import keras
from keras import layers, ops

from samv_keras import attention
from seq2seq.text import PAD

HEADS = 4


def bag(vocabulary_size: int, width: int, dropout: float = 0.0) -> keras.Model:
    """Each step knows its own token and nothing else, not even its position."""
    tokens, mask, words = _embedded_input(vocabulary_size, width)
    return keras.Model(tokens, {"memory": layers.Dropout(dropout)(words), "mask": mask})


def recurrent(vocabulary_size: int, width: int, dropout: float = 0.0) -> keras.Model:
    """A bidirectional GRU, with a residual connection."""
    tokens, mask, words = _embedded_input(vocabulary_size, width)
    rnn = layers.Bidirectional(layers.GRU(width // 2, return_sequences=True))
    states = rnn(layers.Dropout(dropout)(words), mask=mask)
    return keras.Model(tokens, {"memory": states + words, "mask": mask})


def transformer(vocabulary_size: int, width: int, dropout: float = 0.0, blocks: int = 2) -> keras.Model:
    tokens, mask, words = _embedded_input(vocabulary_size, width)
    x = layers.Dropout(dropout)(attention.SinusoidalPositions()(words, mask=mask))
    for _ in range(blocks):
        x = attention.TransformerEncoder(HEADS, 2 * width, dropout=dropout, norm_first=True)(x, mask=mask)
    return keras.Model(tokens, {"memory": layers.LayerNormalization()(x), "mask": mask})


def parents(vocabulary_size: int, width: int, distribution: str) -> keras.Model:
    """Each token beside its soft parent. The LSTM's states only choose the parents, and are not in the memory.

    A third output, "parent_weights", is (batch, token, parent).
    """
    tokens, mask, words = _embedded_input(vocabulary_size, width)
    states = layers.Bidirectional(layers.LSTM(width, return_sequences=True))(words, mask=mask)
    soft_parents, weights = attention.Attention(distribution, units=width)(
        states, words, states, query_mask=mask, value_mask=mask, return_attention_scores=True
    )
    memory = ops.concatenate([words, soft_parents], axis=2)
    return keras.Model(tokens, {"memory": memory, "mask": mask, "parent_weights": weights})


def grid(side: int, width: int, dropout: float = 0.0) -> keras.Model:
    """A square picture as a grid with an eighth of its side. Pictures from above have no up, so it flips them."""
    pixels = keras.Input((side, side, 3), dtype="uint8")
    x = layers.Rescaling(1 / 64, -2, dtype="float32")(pixels)
    x = layers.RandomTranslation(0.1, 0.1, dtype="float32")(layers.RandomFlip(dtype="float32")(x))
    for filters, stride in ((width // 4, 2), (width // 2, 2), (width // 2, 1), (width, 2), (width, 1)):
        x = layers.Conv2D(filters, 3, strides=stride, padding="same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    memory = layers.Dropout(dropout)(layers.Reshape((-1, width))(x))
    return keras.Model(pixels, {"memory": memory, "mask": ops.ones_like(memory[:, :, 0], dtype="bool")})


def embedding(vocabulary_size: int, width: int) -> layers.ReversibleEmbedding:
    """Its rows have about unit length. Times the root of the width, they match the position encoding."""
    return layers.ReversibleEmbedding(
        vocabulary_size,
        width,
        embeddings_initializer=keras.initializers.RandomNormal(stddev=width**-0.5),
        reverse_dtype=keras.config.dtype_policy().compute_dtype,
    )


def _embedded_input(vocabulary_size: int, width: int) -> tuple[keras.KerasTensor, keras.KerasTensor, keras.KerasTensor]:
    """An input of token ids, its mask, and its embeddings."""
    tokens = keras.Input((None,), dtype="int32")
    mask = ops.not_equal(tokens, PAD)
    return tokens, mask, embedding(vocabulary_size, width)(tokens) * width**0.5

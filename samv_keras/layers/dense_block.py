"""Initialisers and regularisers as arguments, for layers that are made of several dense ones."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import keras

from samv_keras.masking import Tensor
from samv_keras.sublayers import CompositeLayer

# As in Keras: a name, a config, or the object itself.
Activation: TypeAlias = str | Mapping[str, Any] | Callable[[Tensor], Tensor] | None
Initializer: TypeAlias = str | Mapping[str, Any] | Callable[..., Tensor]
Regularizer: TypeAlias = str | Mapping[str, Any] | Callable[[Tensor], Tensor] | None


def get_initializer(initializer: Initializer) -> Initializer:
    """Deserialises a config. A name stays one, since every initialiser that is made draws a seed."""
    return initializer if isinstance(initializer, str) else keras.initializers.get(initializer)


def clone_initializer(initializer: Initializer) -> Callable[..., Tensor]:
    """One for a single weight. An instance repeats its draws, so weights that shared it would start alike."""
    if isinstance(initializer, keras.initializers.Initializer):
        return type(initializer).from_config(initializer.get_config())
    return keras.initializers.get(initializer)


class DenseBlock(CompositeLayer):
    """Holds the initialisers and regularisers that all of a subclass's dense layers are made with."""

    def __init__(
        self,
        kernel_initializer: Initializer,
        bias_initializer: Initializer,
        kernel_regularizer: Regularizer,
        bias_regularizer: Regularizer,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kernel_initializer = get_initializer(kernel_initializer)
        self.bias_initializer = get_initializer(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.supports_masking = True

    def dense_arguments(self, name: str, starts_at_zero: bool = False) -> dict[str, Any]:
        """The keywords of one dense sublayer."""
        return {
            "kernel_initializer": "zeros" if starts_at_zero else clone_initializer(self.kernel_initializer),
            "bias_initializer": "zeros" if starts_at_zero else clone_initializer(self.bias_initializer),
            "kernel_regularizer": self.kernel_regularizer,
            "bias_regularizer": self.bias_regularizer,
            "dtype": self.dtype_policy,
            "name": name,
        }

    def get_config(self) -> dict[str, object]:
        names = ("kernel_initializer", "bias_initializer", "kernel_regularizer", "bias_regularizer")
        serialize = keras.saving.serialize_keras_object
        return {**super().get_config(), **{name: serialize(getattr(self, name)) for name in names}}

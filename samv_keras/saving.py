"""Registration, so that `keras.models.load_model` finds the package's classes."""

from typing import TypeVar

import keras

Class = TypeVar("Class", bound=type)


def saveable(cls: Class) -> Class:
    """The registered name, `samv>ClassName`, is stored in users' files and must never change."""
    return keras.saving.register_keras_serializable(package="samv")(cls)

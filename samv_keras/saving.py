"""Registration, so that `keras.models.load_model` finds the package's classes."""

from typing import TypeVar

import keras

ClassT = TypeVar("ClassT", bound=type)


def saveable(cls: ClassT) -> ClassT:
    """Register a class with Keras. Its name, `samv>ClassName`, is stored in users' files and must never change."""
    return keras.saving.register_keras_serializable(package="samv")(cls)

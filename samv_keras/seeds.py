"""The random state of layers."""

import keras


def named_seed_generator(seed: int | None) -> keras.random.SeedGenerator:
    """Keras would number each one, and TensorFlow keeps a kernel for every name that a variable has ever had.

    With numbered generators and optimizers, memory grows by megabytes with each fit of a search. Clearing the session
    frees it, but also resets the user's own Keras settings.
    """
    return keras.random.SeedGenerator(seed, name="seed_generator")

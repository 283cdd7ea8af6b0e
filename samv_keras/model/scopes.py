"""Blocks within which layers are made in a certain way. Each puts back the global state that it changes."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import keras


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Layers made in this block, a user's too, start alike for one seed: Keras seeds them from Python's `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def dtype_policy(name: str | None) -> Iterator[None]:
    """Layers made in this block compute under this policy, or with None under Keras's global one."""
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or previous)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


@contextmanager
def allowing_any_input_key() -> Iterator[None]:
    """A model's inputs are keyed by the user's view names. Keras warns where those are not the tensors' names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "When providing `inputs` as a dict")
        yield

"""The lengths of the sequences in a padded batch."""

import numpy as np
import numpy.typing as npt
from keras import ops

from samv_data.errors import InputError
from samv_keras.masking import Tensor


def mask_from_lengths(lengths: Tensor | npt.ArrayLike | None, padded: Tensor) -> Tensor:
    """A mask like `padded` (batch, steps), True for each row's first `lengths` (batch,) steps, or with None for all."""
    if lengths is None:
        return ops.ones_like(padded, dtype="bool")
    _check_lengths(lengths, padded.shape[1])
    counts = ops.cast(ops.convert_to_tensor(lengths), "int32")
    if len(counts.shape) != 1 or sizes_differ(counts.shape[0], padded.shape[0]):
        raise InputError(
            f"Expected one length for each of {padded.shape[0]} rows, but lengths has shape {tuple(counts.shape)}."
        )
    return ops.arange(ops.shape(padded)[1], dtype="int32") < counts[:, None]


def sizes_differ(first: int | None, second: int | None) -> bool:
    """Whether two sizes of axes are both known, and are not the same."""
    return first is not None and second is not None and first != second


def _check_lengths(lengths: Tensor | npt.ArrayLike, steps: int | None) -> None:
    try:
        values = np.asarray(lengths)
    except (NotImplementedError, TypeError):  # While a function is traced, there are no values.
        return
    if values.dtype.kind not in "iuf":
        raise InputError(f"Expected whole numbers for lengths, but received {values.dtype} values.")
    max_length = np.inf if steps is None else steps
    invalid = (values < 0) | (values > max_length) | (values != np.round(values))
    if invalid.any():
        raise InputError(f"Expected whole numbers from 0 to {steps} for lengths, but received {values[invalid][0]}.")

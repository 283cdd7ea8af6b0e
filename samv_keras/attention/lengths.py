"""The lengths of a padded batch."""

from typing import Any

import numpy as np
from keras import ops

from samv_data.errors import InputError
from samv_keras.masking import Tensor


def mask_of(lengths: Any, padded: Tensor) -> Tensor:
    """True for the first `lengths` steps of each row of `padded` (batch, steps). With None, for all."""
    if lengths is None:
        return ops.ones_like(padded, dtype="bool")
    _check_values(lengths, padded.shape[1])
    lengths = ops.cast(ops.convert_to_tensor(lengths), "int32")
    if len(lengths.shape) != 1 or sizes_differ(lengths.shape[0], padded.shape[0]):
        raise InputError(
            f"Expected one length for each of {padded.shape[0]} rows, but lengths has shape {tuple(lengths.shape)}."
        )
    return ops.arange(ops.shape(padded)[1], dtype="int32") < lengths[:, None]


def sizes_differ(first: int | None, second: int | None) -> bool:
    """Whether two sizes of axes are both known, and are not the same."""
    return None not in (first, second) and first != second


def _check_values(lengths: Any, steps: int | None) -> None:
    try:
        values = np.asarray(lengths)
    except (NotImplementedError, TypeError):  # While a function is traced, there are no values.
        return
    if values.dtype.kind not in "iuf":
        raise InputError(f"Expected whole numbers for lengths, but received {values.dtype} values.")
    wrong = (values < 0) | (values > (np.inf if steps is None else steps)) | (values != np.round(values))
    if wrong.any():
        raise InputError(f"Expected whole numbers from 0 to {steps} for lengths, but received {values[wrong][0]}.")

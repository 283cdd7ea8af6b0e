"""Which rows with no label a model may learn from, without learning anything of the rows that judge it."""

from contextlib import suppress

import numpy as np

from samv_data.dataset import MultiViewData, has_label, split_groups
from samv_data.errors import InputError
from samv_data.folds import Fold
from samv_data.splits import unit_codes
from samv_data.stacking import stack_rows


def with_unlabelled(data: MultiViewData, fold: Fold) -> MultiViewData:
    """The fold's training rows, followed by the unlabelled rows that it may use."""
    if has_label(data).all():
        return data[fold.train]
    is_held_out = np.zeros(len(data), bool) if data.parts is None else data.parts == "test"
    if data.parts is not None and len(fold.validation):
        is_held_out |= data.parts == "validation"
    is_held_out[np.r_[fold.validation, fold.test]] = True
    return data[np.r_[fold.train, _unlabelled_rows(data, is_held_out)]]


def unlabelled_apart_from(train: MultiViewData, held_out: MultiViewData | None) -> np.ndarray:
    """The same row numbers for training rows and held-out rows that are two data sets."""
    if held_out is not None:
        with suppress(InputError):  # With other views or columns, they have no row in common.
            both = stack_rows({"train": train, "validation": held_out}, train.task.argument)
            return _unlabelled_rows(both, is_held_out=np.arange(len(both)) >= len(train))
    return np.flatnonzero(~has_label(train))


def _unlabelled_rows(data: MultiViewData, is_held_out: np.ndarray) -> np.ndarray:
    """None shares a group with a held-out row or is a copy of one. In time order, all are earlier than those."""
    units = unit_codes(len(data), split_groups(data))
    is_usable = ~has_label(data) & ~np.isin(units, units[is_held_out])
    if data.order is not None and is_held_out.any():
        is_usable &= data.order < data.order[is_held_out].min()
    return np.flatnonzero(is_usable)

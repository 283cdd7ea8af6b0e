"""Telling later whether data is the data that a run, a search or a comparison was made from."""

import hashlib
from typing import Any

import numpy as np

from samv_data.dataset import MultiViewData, is_typed, stored_views

DIGEST_KEY = "hash of the values and labels"
TYPES_KEY = "column types"
CELLS_PER_BLOCK = 2**22


def digest(data: MultiViewData) -> str:
    """A hash of the values and the labels, in their order. It is stored, so it must never change."""
    views = stored_views(data)
    total = hashlib.sha256(repr((list(views), data.task.first.output_names.tolist())).encode())
    for view in views.values():
        arrays = (view.values.data, view.values.indices, view.values.indptr) if view.sparse else (view.values,)
        for array in arrays:
            for block in np.array_split(array, 1 + array.size // CELLS_PER_BLOCK):
                total.update(block.tobytes())
    if data.y is not None:
        total.update(data.y.tobytes())
    return total.hexdigest()


def identity(data: MultiViewData) -> dict[str, Any]:
    """What a stored record keeps of its data. The keys are worded for a message that names a difference."""
    target = data.task.first
    described = {
        "samples": len(data),
        "views": {name: view.width for name, view in stored_views(data).items()},
        target.schema_key: [str(name) for name in target.output_names],
        DIGEST_KEY: digest(data),
        "hash of the groups": _hash_of_text(data.groups),
        "hash of the given split": _hash_of_text(data.parts),
    }
    if data.order is not None:
        described["hash of the order"] = _hash_of_text(data.order)
    if is_typed(data):
        described[TYPES_KEY] = {name: dict(view.types) for name, view in stored_views(data).items() if view.types}
    return described


def _hash_of_text(vector: np.ndarray | None) -> str | None:
    return None if vector is None else hashlib.sha256(repr([str(item) for item in vector]).encode()).hexdigest()

"""Telling a run's training rows among new ones. split.csv keeps a hash of each view of each row, and no value."""

from pathlib import Path

import numpy as np
import pandas as pd

from samv_data.spreadsheets import as_text
from samv_data.view import BLOCK_CELLS, View
from samv_keras.model.rows import Rows

ABSENT = "-"
NEARLY_UNIQUE = 0.95


def row_hashes(rows: Rows) -> list[str]:
    """One word a view. It is the same for a sparse and a dense copy of a row."""
    words = [np.where(view.present, np.char.mod("%016x", _hashes(view)), ABSENT) for view in rows.views.values()]
    return [" ".join(row) for row in zip(*words, strict=True)]


def were_trained_on(split: Path, ids: np.ndarray, rows: Rows) -> np.ndarray:
    """A row has the id and the values of a training row or, where values tell samples apart, the values alone."""
    stored = pd.read_csv(split, dtype=str, keep_default_na=False)
    trained, hashes = stored[stored["part"] == "train"], row_hashes(rows)
    by_id = dict(zip(trained["id"], trained["hashes"], strict=True))
    found = np.array([_agree(own, by_id.get(as_text(str(id_)))) for id_, own in zip(ids, hashes, strict=True)])
    if stored["hashes"].nunique() >= NEARLY_UNIQUE * len(stored):
        known = trained["hashes"].str.lstrip("'")
        found |= pd.Series(hashes).isin(known).to_numpy()
    return found


def _agree(ours: str, theirs: str | None) -> bool:
    pairs = zip(ours.split(), (theirs or "").lstrip("'").split(), strict=False)
    shared = [first == second for first, second in pairs if ABSENT not in (first, second)]
    return bool(shared) and all(shared)


def _hashes(view: View) -> np.ndarray:
    weights = pd.util.hash_array(np.arange(1, view.cells + 1)) | np.uint64(1)
    if view.sparse:
        values = view.values
        return type(values)((_bits(values.data), values.indices, values.indptr), values.shape) @ weights
    step, hashes = max(1, BLOCK_CELLS // view.cells), []
    for start in range(0, len(view), step):
        block = view.values[start : start + step].reshape(-1, view.cells)
        hashes.append(_bits(block if view.kind == "table" else np.nan_to_num(block)) @ weights)  # Padding adds nothing.
    return np.concatenate(hashes)


def _bits(values: np.ndarray) -> np.ndarray:
    """Zero stays zero, and every NaN and both zeros are alike."""
    return np.where(np.isnan(values), np.float32("inf"), values + np.float32(0)).view("uint32").astype("uint64")

"""Telling a run's training rows among new ones. split.csv keeps a hash of each view of each row, and no value."""

import numpy as np
import pandas as pd

from samv_data.duplicates import hash_rows
from samv_data.spreadsheets import as_text
from samv_keras.model.rows import Rows

ABSENT = "-"
MIN_SHARE_OF_DISTINCT_ROWS = 0.95  # For a row to be told by its values alone.


def row_hashes(rows: Rows) -> list[str]:
    """For each row, one word a view. It is the same for a sparse and a dense copy of the row."""
    words = [np.where(view.present, np.char.mod("%016x", hash_rows(view)), ABSENT) for view in rows.views.values()]
    return [" ".join(row) for row in zip(*words, strict=True)]


def were_trained_on(split: pd.DataFrame, ids: np.ndarray, rows: Rows) -> np.ndarray:
    """True for a row with the id and the values of a training row or, where values tell samples apart, its values."""
    training = split[split["part"] == "train"]
    training_hashes = training["hashes"].str.lstrip("'")  # A leading "-" was escaped for spreadsheets.
    hashes_by_id = dict(zip(training["id"], training_hashes, strict=True))
    hashes = row_hashes(rows)
    stored_hashes = [hashes_by_id.get(as_text(str(sample)), "") for sample in ids]
    matches = np.array([_agree_on_shared_views(*pair) for pair in zip(hashes, stored_hashes, strict=True)])
    if split["hashes"].nunique() >= MIN_SHARE_OF_DISTINCT_ROWS * len(split):
        matches |= pd.Series(hashes).isin(training_hashes).to_numpy()
    return matches


def _agree_on_shared_views(first: str, second: str) -> bool:
    pairs = [pair for pair in zip(first.split(), second.split(), strict=False) if ABSENT not in pair]
    return bool(pairs) and all(one == other for one, other in pairs)

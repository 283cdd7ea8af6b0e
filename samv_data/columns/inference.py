"""Which type a column has. Files, DataFrames and new data all come here."""

import re

import numpy as np
import pandas as pd

from samv_data.columns import IDENTIFIER
from samv_data.columns.base import distinct_spellings, is_spelled
from samv_data.columns.dates import are_dates
from samv_data.columns.numbers import parse_spellings
from samv_data.columns.spellings import is_missing, looks_numeric
from samv_data.columns.text import UNSPACED_SCRIPTS
from samv_data.names import suggests

EXAMINED_SPELLINGS = 1000
MIN_DATE_SHARE = 0.5
# A column is nearly all different if it has at least so many cells, and this share of them differ.
MIN_CELLS = 10
MIN_DISTINCT_SHARE = 0.9
# So many words a cell are free text wherever the cells vary. The names of categories are shorter.
SENTENCE_WORDS = 6
PHRASE_WORDS = 3
MIN_DISTINCT_SENTENCES = 10

QUALIFIED_NUMBER = re.compile(r"[<>~\u2264\u2265]=?\s*[+-]?[\d.,]+|[+-]?\d*[.,]\d+\s*[^\d\s.,]+")  # "<0.5", "1.2 mg"
IDENTIFIER_HINT = re.compile(r"id$|mrn|ssn|index|level|unnamed|n[or]$|num", re.IGNORECASE)
SPACED_WORD = re.compile(f"[{UNSPACED_SCRIPTS}]{{1,2}}|[^\\s{UNSPACED_SCRIPTS}]+")
NAME_PARTICLE_LETTERS = 3  # Names have words in lower case only as short as "van".


def infer_type(cells: pd.Series, is_categorical: bool = False) -> str:
    """The column's type. One that `is_categorical`, by its dtype, is never taken for numbers or for an identifier."""
    if not is_categorical and is_named_as_id(cells):
        return IDENTIFIER
    if not is_spelled(cells):
        is_record_number = suggests("record number", str(cells.name)) and _is_whole(cells)
        return IDENTIFIER if is_record_number and is_nearly_all_different(cells) else "number"

    codes, spellings = distinct_spellings(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    if not len(spellings):
        return "category" if is_categorical else "number"
    examined = np.random.default_rng(0).permutation(len(spellings))[:EXAMINED_SPELLINGS]
    sample, weights = spellings[examined].reset_index(drop=True), counts[examined]
    if not is_categorical and _is_mostly_numbers(sample, weights):
        return "number"
    if are_dates(sample).mean() > MIN_DATE_SHARE:
        return "date"
    if _is_free_text(sample, len(spellings) / counts.sum()):
        return "text"
    return IDENTIFIER if not is_categorical and is_nearly_all_different(cells) else "category"


def may_name_identifier(name: str) -> bool:
    """Numbers are identifiers only under such a name. The first test spares a wide table's columns the second."""
    return bool(IDENTIFIER_HINT.search(name)) and (suggests("id", name) or suggests("record number", name))


def is_named_as_id(cells: pd.Series) -> bool:
    """Such as "id" or "visit_id", unless it holds fractions."""
    name = str(cells.name)
    return name.lower().endswith("id") and suggests("id", name) and (is_spelled(cells) or _is_whole(cells))


def is_nearly_all_different(cells: pd.Series) -> bool:
    return cells.count() >= MIN_CELLS and cells.nunique() >= MIN_DISTINCT_SHARE * cells.count()


def _is_whole(cells: pd.Series) -> bool:
    return not (cells % 1 > 0).any()


def _is_mostly_numbers(spellings: pd.Series, counts: np.ndarray) -> bool:
    """Cells such as "<0.5" count as numbers here, since they show that the column is a measurement."""
    if not spellings.str.contains(r"(?i)\d|^(?:true|false)$").any():
        return False
    is_qualified = spellings.map(lambda cell: bool(QUALIFIED_NUMBER.fullmatch(cell))).to_numpy(bool)
    is_blank = spellings.map(is_missing).to_numpy(bool)
    is_number = np.zeros(len(spellings), bool)
    if spellings.map(looks_numeric).any() or spellings.str.fullmatch("(?i)true|false").any():
        is_number = ~np.isnan(parse_spellings(spellings)[0])
    is_number |= is_qualified
    return bool(is_number.any() and counts[is_number].sum() >= counts[~is_number & ~is_blank].sum())


def _is_free_text(spellings: pd.Series, distinct_share: float) -> bool:
    """Sentences, or phrases that seldom repeat and are not capitalised as names are."""
    words = [SPACED_WORD.findall(spelling) for spelling in spellings]
    mean_words = np.mean([len(cell) for cell in words])
    if mean_words >= SENTENCE_WORDS:
        return len(spellings) >= MIN_DISTINCT_SENTENCES or distinct_share > 0.5
    has_plain_word = [any(word.islower() and len(word) > NAME_PARTICLE_LETTERS for word in cell) for cell in words]
    is_varied = len(spellings) >= MIN_DISTINCT_SENTENCES and distinct_share > 0.5
    return bool(mean_words >= PHRASE_WORDS and is_varied and np.mean(has_plain_word) > 0.5)

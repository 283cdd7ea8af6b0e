"""Ids that name one sample in several spellings, and samples whose ids start with their patient's."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

PUNCTUATION = re.compile(r"[\W_]")
ASCII_MARKS = r"[\s!-/:-@\[-`{-~]+"  # To Arrow, \W would also be every letter outside ASCII.


def loose_keys(ids: Iterable[object]) -> pd.Index:
    """Equal for ids that differ only in case or punctuation, or in the X that R puts before a leading digit."""
    keys = pd.Index(ids, dtype="str").str.lower().str.replace(r"^x(\d)", r"\1", regex=True)
    keys = keys.str.replace(ASCII_MARKS, "-", regex=True)
    # A mark between digits stays, since 1-12 and 11-2 are different ids. So does a number's sign.
    return keys.str.replace(r"([^\d-])-", r"\1", regex=True).str.replace(r"-(\D|$)", r"\1", regex=True)


def respellings(indexes: Sequence[pd.Index]) -> dict[str, str]:
    """For each id that an earlier index spells otherwise, that spelling. The match must be one to one."""
    if all(index.equals(indexes[0]) for index in indexes[1:]):
        return {}
    all_ids = indexes[0].append(list(indexes[1:]))
    codes, distinct_ids = pd.factorize(all_ids)
    if len(distinct_ids) == max(map(len, indexes)):  # One index has them all.
        return {}
    key_of_id, _ = pd.factorize(loose_keys(distinct_ids))
    _, first_with_key = np.unique(key_of_id, return_index=True)
    is_ambiguous = np.zeros(len(first_with_key), bool)
    for index_codes in np.split(codes, np.cumsum([len(index) for index in indexes[:-1]])):
        is_ambiguous |= np.bincount(key_of_id[index_codes], minlength=len(is_ambiguous)) > 1
    first = first_with_key[key_of_id]
    changed = np.flatnonzero((first != np.arange(len(first))) & ~is_ambiguous[key_of_id])
    return dict(zip(distinct_ids[changed], distinct_ids[first[changed]], strict=True))


def respelled(ids: pd.Index, spellings: dict[str, str]) -> pd.Index:
    return pd.Index([spellings.get(sample, sample) for sample in ids]) if spellings else ids


def positions_in(known: pd.Index, ids: Iterable[object]) -> np.ndarray:
    """Where each id stands among the known ones, spelled alike or else loosely, or -1."""
    wanted = pd.Index(ids, dtype="str")
    positions = known.get_indexer(wanted)
    if (positions < 0).any():
        keys = loose_keys(known)
        unambiguous = np.flatnonzero(~keys.duplicated(keep=False))
        loose = np.append(unambiguous, -1)[keys[unambiguous].get_indexer(loose_keys(wanted))]
        positions = np.where(positions < 0, loose, positions)
    return positions


def positions_of_prefixes(known: pd.Index, ids: Iterable[object]) -> np.ndarray:
    """For each id, where the longest known one stands that it starts with, up to a punctuation mark, or -1."""
    texts = [str(sample) for sample in ids]
    prefixes = [(row, text[: mark.start()]) for row, text in enumerate(texts) for mark in PUNCTUATION.finditer(text)]
    positions = np.full(len(texts), -1)
    found = positions_in(known, [prefix for _, prefix in prefixes])
    for (row, _), position in zip(prefixes, found, strict=True):
        if position >= 0:
            positions[row] = position
    return positions

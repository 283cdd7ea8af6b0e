"""Rank correlations with the labels, and permutations of the labels that respect groups and batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.splits import unit_codes
from samv_data.view import BLOCK_CELLS


@dataclass(frozen=True, eq=False)
class Units:
    """What a permutation test exchanges. A unit is a sample, or the mean of a group's samples that share a label.

    Labels are shuffled within each group, and whole groups swap with others of their stratum, as in the block
    permutations of Winkler, Webster, Vidaurre, Nichols and Smith (2015).

    Attributes:
        averaging: (units, samples), which takes each unit's mean.
        groups: Each unit's group. The units are sorted by stratum, and then by group.
        strata: Each unit's stratum: the groups of one batch that have equally many units.
    """

    averaging: scipy.sparse.csr_array
    groups: np.ndarray
    strata: np.ndarray

    @classmethod
    def of(
        cls, contrasts: np.ndarray, groups: np.ndarray | None, batches: np.ndarray | None, merges_mixed: bool = True
    ) -> Self:
        """Without `merges_mixed`, each sample of a group that has several labels stays a unit."""
        n_rows = len(contrasts)
        rows = pd.DataFrame({"group": unit_codes(n_rows, groups), "batch": "" if batches is None else batches})
        rows["label"] = pd.util.hash_pandas_object(pd.DataFrame(contrasts), index=False)
        if not merges_mixed:
            rows["label"] = np.where(rows.groupby("group")["label"].transform("nunique") > 1, rows.index, 0)
        by_group = rows.groupby("group")
        rows = rows.assign(batch=by_group["batch"].transform("first"), size=by_group["label"].transform("nunique"))
        strata = rows.groupby(["batch", "size"]).ngroup().to_numpy()
        units = rows.groupby([strata, "group", "label"]).ngroup().to_numpy()
        _, first_rows, sizes = np.unique(units, return_index=True, return_counts=True)
        averaging = scipy.sparse.csr_array((1 / sizes[units], (units, np.arange(n_rows))))
        return cls(averaging, rows["group"].to_numpy()[first_rows], strata[first_rows])

    def ranks(self, values: np.ndarray, ranked: bool = True) -> np.ndarray:
        """(units, columns): mean ranks, centred in each stratum, of length 1. A product of two is a correlation.

        A missing value gets the middle rank. Unless they are to be `ranked`, the values stand in for their ranks.
        """
        _, starts, sizes = np.unique(self.strata, return_index=True, return_counts=True)
        result = np.empty((len(self.groups), values.shape[1]), "float32")
        block_size = max(1, BLOCK_CELLS // len(values))
        for start in range(0, values.shape[1], block_size):
            block = pd.DataFrame(values[:, start : start + block_size])
            block = block.rank() if ranked else block
            ranks = self.averaging @ np.nan_to_num(block.to_numpy() - block.mean().to_numpy())
            ranks -= (np.add.reduceat(ranks, starts) / sizes[:, None])[self.strata]
            lengths = np.linalg.norm(ranks, axis=0)
            result[:, start : start + block_size] = ranks / np.where(lengths > 1e-6, lengths, np.inf)
        return result

    def permutations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(1 + count, units): orders of the units. The first is their own."""
        n_groups, n_units = self.groups.max() + 1, len(self.groups)
        group_places = rng.permuted(np.tile(np.arange(n_groups), (count, 1)), axis=1)
        keys = self.strata * n_groups + group_places[:, self.groups] + rng.random((count, n_units))
        return np.vstack([np.arange(n_units), np.argsort(keys, axis=1)])

"""Batches that are confounded with the label, so that a model can score well by telling the batches apart."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy  # It imports each subpackage on first use.

from samv_data.dataset import MultiViewData
from samv_data.errors import quoted

MIN_EXPLAINED_SHARE = 0.09  # Of two batches and two classes, a Cramér's V of 0.3.
MAX_P = 0.01


def find_confounded_batches(data: MultiViewData) -> Iterator[str]:
    """By an analysis of variance of each class's indicator, or of each target, with Bonferroni's correction."""
    if data.batches is None or data.y is None:
        return
    for target, y in data.task.items(data.y):
        batches, y = data.batches[target.is_labelled(y)], y[target.is_labelled(y)]
        n_batches = len(set(batches))
        if not 1 < n_batches < len(y):
            continue
        contrasts = pd.DataFrame(target.contrasts(y))
        n_rows = contrasts.count().to_numpy().clip(n_batches + 1)
        unexplained = (contrasts - contrasts.groupby(batches).transform("mean")).var() / contrasts.var()
        explained = (1 - unexplained).fillna(0).to_numpy().clip(0, 1)
        p = scipy.special.betaincc((n_batches - 1) / 2, (n_rows - n_batches) / 2, explained) * len(explained)
        adjusted = 1 - (1 - explained) * (n_rows - 1) / (n_rows - n_batches)
        is_confounded = (adjusted >= MIN_EXPLAINED_SHARE) & (p <= MAX_P)
        if is_confounded.any():
            name = data.source.settled.get("batch") if data.source else None
            yield (
                f"The batch{f' {name!r}' if name else ''} is confounded with the label: it explains up to"
                f" {np.max(adjusted):.0%} of the variance of {quoted(target.output_names[is_confounded])}. A model may"
                " learn the batch in place of the label. Trust the scores within each batch, or test on whole batches"
                " with --group."
            )

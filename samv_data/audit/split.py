"""Whether the test part can say anything, and whether a given split keeps to the order."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData, labels_of
from samv_data.splits import SHARES
from samv_data.targets.survival import SurvivalTarget

MIN_TEST_ROWS = 15  # With fewer, even no mistake at all leaves room for a true accuracy under 80%.
MIN_TEST_GROUPS = 3
MIN_TEST_ROWS_OF_TWO_CLASSES = 3
MIN_TEST_EVENTS = 10


def find_small_test_part(data: MultiViewData, draws_test_part: bool) -> Iterator[str]:
    """For labelled rows. A test part that is yet to be drawn is judged by the share that it will have."""
    is_given = data.parts is not None and "test" in data.parts
    if not len(data) or not (is_given or draws_test_part):
        return
    rows, share = (np.flatnonzero(data.parts == "test"), 1.0) if is_given else (np.arange(len(data)), SHARES["test"])
    sizes = [(len(rows), "samples", MIN_TEST_ROWS)]
    if data.groups is not None:
        sizes.append((len(pd.unique(data.groups[rows])), "groups", MIN_TEST_GROUPS))
    if len(data.classes) == 2:
        codes = data.task.split(labels_of(data))[0][rows]
        rarer_count = np.bincount(codes[codes >= 0], minlength=2).min()
        sizes.append((rarer_count, "samples of the rarer class", MIN_TEST_ROWS_OF_TWO_CLASSES))
    for target, y in data.task.labelled_items(labels_of(data)[rows]):
        if isinstance(target, SurvivalTarget):
            sizes.append((y[:, 1].sum(), "events", MIN_TEST_EVENTS))
    for count, unit, least in sizes:
        if share * count < least:
            yield (
                f"The test part is too small for its score to say much: it has {'' if is_given else 'about '}"
                f"{share * count:.0f} {unit}. Cross-validate instead, with {'--split none ' if is_given else ''}--cv 5."
            )
            return


def find_split_against_order(data: MultiViewData) -> Iterator[str]:
    if data.parts is None or data.order is None:
        return
    is_training = data.parts == "train"
    last_time = np.fmax.reduce(data.order[is_training], initial=-np.inf)
    if n_early := np.sum(~is_training & (data.order <= last_time)):
        yield (
            f"The given split is kept, but {n_early} of its held-out samples are no later than its last training"
            " sample. --split none splits by --order instead."
        )

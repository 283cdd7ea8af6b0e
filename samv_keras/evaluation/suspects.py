"""The views of held-out samples that a model does not trust."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_keras.model.inference import compute_tensors
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import input_rows

MAX_SUSPECT_TRUST = 0.55  # A little over the half that each of two views gets when they disagree.
MIN_SUSPECT_UNUSUALNESS = 1.75
COLUMNS = ["id", "view", "trust", "reason"]


def judge_views(model: SAMVModel, data: MultiViewData, rows: np.ndarray) -> pd.DataFrame | None:
    """The trust in each present view of these rows of the data, and its unusualness. None if the model has no trust."""
    backbone = model.network.backbone
    if backbone.trust is None or backbone.profiles is None or not len(rows):
        return None
    inputs = input_rows(model.schema, data[rows])
    trust, profiles = compute_tensors(model.network, [backbone.trust, backbone.profiles], inputs)
    row, view = np.nonzero(inputs.present)
    return pd.DataFrame(
        {
            "row": rows[row],
            "view": np.array(model.schema.names, object)[view],
            "trust": trust[row, view],
            "unusualness": profiles[row, view, -2],
        }
    )


def suspects_table(judgements: Sequence[pd.DataFrame], ids: np.ndarray) -> pd.DataFrame:
    """The least trusted first. A sample that several models have judged gets their mean."""
    means = pd.concat(judgements).groupby(["row", "view"], sort=False, as_index=False).mean()
    suspects = means[means["trust"] < MAX_SUSPECT_TRUST].sort_values(["trust", "row"], kind="stable")
    disagreeing = suspects[suspects["unusualness"] < MIN_SUSPECT_UNUSUALNESS].groupby("row")["view"].agg(list)

    def reason(row: int, view: str) -> str:
        views = disagreeing.get(row, [])
        if view not in views:
            return "Its values are unlike those of the training samples."
        if others := [other for other in views if other != view]:
            return f"It disagrees with {' and '.join(others)}, and either may be wrong."
        return "It disagrees with the sample's other views."

    reasons = [reason(row, view) for row, view in zip(suspects["row"], suspects["view"], strict=True)]
    return suspects.assign(id=ids[suspects["row"]], reason=reasons)[COLUMNS].reset_index(drop=True)

"""The data and the folder of `samv demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samv_data import MultiViewData


def breast_cancer() -> "MultiViewData":
    """The Wisconsin breast-cancer table (Wolberg, Street and Mangasarian) that scikit-learn ships, as three views."""
    from sklearn.datasets import load_breast_cancer

    from samv_data import MultiViewData

    table = load_breast_cancer(as_frame=True)
    views = {statistic: table.data.filter(like=statistic) for statistic in ("mean", "error", "worst")}
    return MultiViewData(views, table.target_names[table.target])


def unused_demo_folder() -> Path:
    """samv-demo, or else samv-demo-2, samv-demo-3, ..."""
    folder = Path("samv-demo")
    number = 1
    while folder.exists():
        number += 1
        folder = Path(f"samv-demo-{number}")
    return folder

"""The data of `samv demo`."""

from typing import Any


def breast_cancer() -> tuple[dict[str, Any], Any]:
    """The Wisconsin breast-cancer table (Wolberg, Street and Mangasarian) that scikit-learn ships, as three views."""
    from sklearn.datasets import load_breast_cancer

    table = load_breast_cancer(as_frame=True)
    views = {kind: table.data.filter(like=kind) for kind in ("mean", "error", "worst")}
    return views, table.target_names[table.target]

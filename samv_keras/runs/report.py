"""report.html: one file, with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_keras import plots
from samv_keras.evaluation.explanation import Explanation
from samv_keras.model.model import SAMVModel
from samv_keras.tasks.class_metrics import MOST_CLASSES_IN_A_MATRIX
from samv_keras.training.predictions import Predictions

REPORT = "report.html"
WIDTH, HEIGHT = 5.2, 3.7  # Inches.
MOST_CONFUSIONS = 10


def write_report(
    folder: Path,
    model: SAMVModel,
    data: MultiViewData,
    shown: MultiViewData,
    predictions: Predictions,
    explanation: Explanation,
    history: pd.DataFrame,
    facts: Mapping[str, Any],
) -> None:
    """`predictions` and `explanation` are of held-out rows, and `shown` are the rows of the fused picture."""
    import jinja2

    task, views = model.task, len(model.schema.views)
    figures = {
        name: _picture(getattr(plots, name), predictions, tall=task.outputs > 12)
        for name in task.plots
        if task.outputs <= MOST_CLASSES_IN_A_MATRIX or name != "confusion_matrix"
    }
    pictures = {
        "loss": _picture(plots.learning_curves, history, "loss"),
        "views": _picture(plots.view_importance, explanation, tall=views > 12),
        "features": _picture(plots.feature_importance, explanation, tall=True),
        "representation": _picture(plots.representation, model, shown, tall=True),
    }
    if {explanation.metric, f"val_{explanation.metric}"} & set(history):
        pictures["metric"] = _picture(plots.learning_curves, history, explanation.metric)
    for by, table in (("hop", explanation.attention), ("class", explanation.attention_by_class)):
        if table is not None:
            pictures[by] = _picture(plots.attention_map, explanation, by, tall=max(table.shape) > 12)
    settings = {"autoescape": True, "undefined": jinja2.StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    pages = jinja2.Environment(loader=jinja2.PackageLoader("samv_keras", "runs"), **settings)  # type: ignore[arg-type]
    pages.filters["figure"] = _figure
    scores = facts["metrics"]["cv" if "cv" in facts["metrics"] else "test"]
    page = pages.get_template(f"{REPORT}.jinja").render(
        **facts,
        task=task,
        data=data.describe(),
        scores=scores,
        confusions=_commonest(scores.get("confusion")),
        figures=figures,
        pictures=pictures,
        explanation=explanation,
        top=explanation.top().groupby("view", sort=False),
    )
    (folder / REPORT).write_text(page, encoding="utf-8", errors="replace")


def _picture(plot: Callable[..., Any], *arguments: Any, tall: bool = False) -> str:
    """An SVG image whose text the browser sets, so that any script shows."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, image = Figure((WIDTH, WIDTH if tall else HEIGHT), layout="constrained"), io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plot(*arguments, ax=figure.subplots())
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _figure(value: float | None) -> str:
    if value is None or np.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def _commonest(confusion: Mapping[str, Any] | None) -> list[tuple[Any, Any, int]]:
    """The commonest mistakes, where the matrix is too large to read them from."""
    if not confusion or len(names := confusion["classes"]) <= 12:
        return []
    wrong = pd.DataFrame(np.array(confusion["counts"]) * ~np.eye(len(names), dtype=bool)).stack()
    return [
        (names[true], names[said], count) for (true, said), count in wrong.nlargest(MOST_CONFUSIONS).items() if count
    ]

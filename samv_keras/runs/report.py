"""report.html: one file, with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_data.description import describe_rows
from samv_keras import plots
from samv_keras.evaluation.explanation import Explanation
from samv_keras.heads.base import LabelledPredictions
from samv_keras.heads.class_metrics import MAX_CLASSES_IN_A_MATRIX
from samv_keras.model.model import SAMVModel

WIDTH, HEIGHT = 5.2, 3.7  # Inches.
MAX_ROWS_IN_A_SHORT_PLOT = 12
MAX_CONFUSIONS = 10


@dataclass(frozen=True, eq=False)
class ReportContent:
    """`held_out` and `explanation` are of held-out rows, and `plotted_rows` are those of the fused representation."""

    title: str
    model: SAMVModel
    data: MultiViewData
    plotted_rows: MultiViewData
    held_out: LabelledPredictions
    explanation: Explanation
    history: pd.DataFrame
    metrics: Mapping[str, Any]
    record: Mapping[str, Any]


def write_report(content: ReportContent, path: Path) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("samv_keras", "runs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _format_number
    scores = content.metrics["cv" if "cv" in content.metrics else "test"]
    description, head = describe_rows(content.data), content.model.head
    page = environment.get_template("report.html.jinja").render(
        name=content.title,
        metrics=content.metrics,
        record=content.record,
        head=head,
        data=description,
        labels=description.get(head.target.schema_key, {}),
        scores=scores,
        confusions=_commonest_confusions(scores.get("confusion")),
        score_plots=_score_plots(content.held_out),
        plots=_model_plots(content),
        explanation=content.explanation,
        top_features=content.explanation.top().groupby("view", sort=False),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _score_plots(held_out: LabelledPredictions) -> dict[str, str]:
    n_outputs = held_out.head.target.n_outputs
    return {
        name: _svg(getattr(plots, name), held_out, tall=n_outputs > MAX_ROWS_IN_A_SHORT_PLOT)
        for name in held_out.head.plots
        if n_outputs <= MAX_CLASSES_IN_A_MATRIX or name != "confusion_matrix"
    }


def _model_plots(content: ReportContent) -> dict[str, str]:
    explanation, history = content.explanation, content.history
    images = {
        "loss": _svg(plots.learning_curves, history, "loss"),
        "views": _svg(plots.view_importance, explanation, tall=len(explanation.views) > MAX_ROWS_IN_A_SHORT_PLOT),
        "features": _svg(plots.feature_importance, explanation, tall=True),
        "representation": _svg(plots.representation, content.model, content.plotted_rows, tall=True),
    }
    if explanation.metric in history or f"val_{explanation.metric}" in history:
        images["metric"] = _svg(plots.learning_curves, history, explanation.metric)
    for by, table in (("hop", explanation.attention), ("class", explanation.attention_by_class)):
        if table is not None:
            images[by] = _svg(plots.attention_map, explanation, by, tall=max(table.shape) > MAX_ROWS_IN_A_SHORT_PLOT)
    return images


def _svg(plot: Callable[..., object], *arguments: object, tall: bool = False) -> str:
    """The plot as a data URL. The browser sets its text, so that names in any script show."""
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure((WIDTH, WIDTH if tall else HEIGHT), layout="constrained")
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plot(*arguments, ax=figure.subplots())
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _format_number(value: float | None) -> str:
    if value is None or np.isnan(value):
        return "n/a"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def _commonest_confusions(confusion: Mapping[str, Any] | None) -> list[tuple[object, object, int]]:
    """The true class, the predicted one and the count, where the matrix is too large to read them from."""
    if not confusion or len(confusion["classes"]) <= MAX_ROWS_IN_A_SHORT_PLOT:
        return []
    classes = confusion["classes"]
    mistakes = pd.DataFrame(np.array(confusion["counts"]) * ~np.eye(len(classes), dtype=bool)).stack()
    commonest = mistakes[mistakes > 0].nlargest(MAX_CONFUSIONS)
    return [(classes[true], classes[predicted], count) for (true, predicted), count in commonest.items()]

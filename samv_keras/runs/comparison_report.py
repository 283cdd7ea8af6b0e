"""A comparison's report.html, and its figure as files."""

from collections.abc import Sequence
from pathlib import Path

from samv_data.description import describe_rows
from samv_keras import plots
from samv_keras.evaluation.comparison_record import ComparisonRecord
from samv_keras.evaluation.comparison_tables import Comparison
from samv_keras.heads import all_metrics
from samv_keras.plots.files import Plot, data_url
from samv_keras.runs import folder as files
from samv_keras.runs.pages import installed_versions, write_page

MARGIN, ROW_HEIGHT = 1.2, 0.3  # Inches.


def write_comparison_report(
    comparison: Comparison, record: ComparisonRecord, findings: Sequence[str], folder: Path
) -> None:
    height = MARGIN + ROW_HEIGHT * len(comparison.summary)
    figures = {"scores": Plot(plots.method_scores, (comparison,), height)}
    if len(comparison.summary) > 1:
        figures["differences"] = Plot(plots.method_differences, (comparison,), height)
    images = {name: plot.render("svg") for name, plot in figures.items()}
    for name, image in images.items():
        (folder / f"{name}.svg").write_bytes(image)
    write_page(
        "comparison.html.jinja",
        folder / files.REPORT,
        name="Comparison of methods",
        findings=findings,
        comparison=comparison,
        metric=all_metrics()[comparison.metric],
        summary=comparison.table(),
        plots={name: data_url(image) for name, image in images.items()},
        data=describe_rows(record.data),
        cv=record.cv,
        seed=record.options.config().seed,
        versions=installed_versions(),
    )

"""Each command's result, as it is printed."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from samv_cli.printing import out, print_notes, print_table, printable

if TYPE_CHECKING:
    import pandas as pd

    from samv_keras import Comparison, Explanation, Run

JsonObject = Mapping[str, Any]

PERCENT_METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "micro_f1")
METRIC_TITLES = {
    "balanced_accuracy": "balanced",
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "log_loss": "log loss",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "spearman": "Spearman",
    "harrell_c": "Harrell's C",
    "uno_c": "Uno's C",
    "integrated_brier": "integrated Brier",
}
# For each kind of target but classes: the key of its outputs in a description, and the heading of their table.
OUTPUT_HEADINGS = {"targets": "target", "labels": "label", "risks": "survival"}
MAX_ROWS = 20  # Of a table with one row a class or target.
COMPARISON_COLUMNS = 4  # The method, and the main metric's figures. The files have the rest.
DEFAULT_THRESHOLD = 0.5
MAX_Q = 0.1
MAX_MARKERS = 5


class TFLiteExport(Protocol):
    """What `export_tflite` returns."""

    @property
    def path(self) -> Path: ...
    @property
    def size(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def largest_difference(self) -> float: ...
    @property
    def agreement(self) -> float | None: ...
    @property
    def accuracy_change(self) -> float | None: ...


def format_size(sample_count: int, view_count: int, outputs: Sequence[tuple[str, int]]) -> str:
    """`outputs` has, for each target, what its outputs are called and their number."""
    counts = [
        "survival" if key == "risks" else f"1 {key[:-1]}" if count == 1 and key != "classes" else f"{count} {key}"
        for key, count in outputs
    ]
    return f"{sample_count} samples, {view_count} views, {', '.join(counts)}"


def format_number(value: float | None, metric: str = "") -> str:
    if value is None or math.isnan(value):
        return "-"
    if metric in PERCENT_METRICS:
        return f"{value:.1%}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 100 else f"{value:.4g}"


def _format_by_name(values: Mapping[str, object], limit: int = 6) -> str:
    """Such as "ill: 20, well: 40"."""
    shown = ", ".join(f"{printable(name)}: {value}" for name, value in list(values.items())[:limit])
    return shown if len(values) <= limit else f"{shown}, and {len(values) - limit} more"


def print_description(description: JsonObject) -> None:
    """Prints the result of `MultiViewData.describe`."""
    views = description["views"]
    by_target = description.get("by_target", {"": description})
    keys = {name: next((key for key in OUTPUT_HEADINGS if key in each), "classes") for name, each in by_target.items()}
    outputs = {name: by_target[name][key] for name, key in keys.items()}
    findings = description["findings"]
    for finding in findings:
        out.print(f"Warning: {printable(finding)}", style="yellow")
    out.print(format_size(description["samples"], len(views), [(keys[name], len(outputs[name])) for name in keys]))
    view_rows = [_view_row(name, view) for name, view in views.items()]
    print_table(["view", "columns", "categorical", "zeros", "absent", "absent by class"], view_rows)
    _print_types(views)
    for name, key in keys.items():
        if key != "classes":
            _print_rows(name or OUTPUT_HEADINGS[key], outputs[name])
        elif outputs[name]:
            out.print(f"Classes{f' of {name}' if name else ''}: {_format_by_name(outputs[name], MAX_ROWS)}")
    if not any(outputs.values()):
        out.print("Classes: none. Name the labels with --label, or with --time and --event.")
    elif description["unlabelled"]:
        out.print(f"Unlabelled: {description['unlabelled']}")
    if description["groups"]:
        out.print(f"Groups: {description['groups']}")
    if "batches" in description:
        out.print(f"Batches: {_format_by_name(description['batches'])}")
    if description["split"]:
        out.print(f"Split: {_format_by_name(description['split'])}")
    print_notes(description["notes"][len(findings) :], out)


def _print_types(views: Mapping[str, JsonObject]) -> None:
    """The columns of each type. All others are numbers."""
    for name, view in views.items():
        for type_name in dict.fromkeys(view["types"].values()):
            columns = [printable(column) for column, each in view["types"].items() if each == type_name]
            more = f", and {len(columns) - MAX_ROWS} more" if len(columns) > MAX_ROWS else ""
            out.print(f"Type {type_name} in {printable(name)}: {', '.join(columns[:MAX_ROWS])}{more}")


def _view_row(name: str, view: JsonObject) -> list[object]:
    size = f"{view['kind']} of {' x '.join(map(str, view['shape']))}" if "shape" in view else view["width"]
    absent_by_class = _format_by_name(view["absent_by_class"])
    return [name, size, len(view["categorical"]), f"{view['sparsity']:.1%}", view["absent"], absent_by_class]


def _print_rows(heading: str, numbers_by_name: Mapping[str, Mapping[str, float | None]]) -> None:
    """A table with a row for each of the first names."""
    rows = [
        [name, *(value if isinstance(value, int) else format_number(value) for value in numbers.values())]
        for name, numbers in numbers_by_name.items()
    ]
    if rows:
        columns = next(iter(numbers_by_name.values()))
        print_table([heading, *(METRIC_TITLES.get(column, column) for column in columns)], rows[:MAX_ROWS])
    if len(rows) > MAX_ROWS:
        out.print(f"And {len(rows) - MAX_ROWS} more.")


def print_scores(scores_by_part: Mapping[str, JsonObject]) -> None:
    """Prints a table for each target."""
    names = list(scores_by_part.values())[-1].get("targets")
    if not names:
        _print_target_scores(scores_by_part, "")
    for name in names or ():
        _print_target_scores({part: scores["targets"][name] for part, scores in scores_by_part.items()}, name)
        out.print()


def _print_target_scores(scores_by_part: Mapping[str, JsonObject], target: str) -> None:
    """Prints one row a part. The last part is the held-out one, and gets the details."""
    held_out = list(scores_by_part.values())[-1]
    metrics = list(held_out["baseline"])
    titles = [METRIC_TITLES.get(metric, metric) for metric in metrics]

    def row(name: str, samples: int | str, scores: Mapping[str, float | None]) -> list[object]:
        return [name, samples, *(format_number(scores[metric], metric) for metric in metrics)]

    rows = [row(part, scores["samples"], scores) for part, scores in scores_by_part.items()]
    if "interval" in held_out:
        intervals = held_out["interval"]
        rows.append(row("  95% from", "", {metric: intervals[metric][0] for metric in metrics}))
        rows.append(row("  to", "", {metric: intervals[metric][1] for metric in metrics}))
    rows.append(row("guessing", "", held_out["baseline"]))
    print_table([target, "samples", *titles], rows)
    _print_positive_class(held_out.get("positive_class"))

    if "by_batch" in held_out:
        batches = list(held_out["by_batch"].items())
        out.print()
        print_table(["batch", "samples", *titles], [row(name, its["samples"], its) for name, its in batches[:MAX_ROWS]])
        if len(batches) > MAX_ROWS:
            out.print(f"{len(batches) - MAX_ROWS} more batches are in metrics.json, or with --json.")
    for heading, least in (("target", 2), ("label", 2), ("time", 1), ("risk", 2)):
        if least <= len(held_out.get(f"by_{heading}", ())) <= MAX_ROWS:
            out.print()
            _print_rows(heading, held_out[f"by_{heading}"])
    if (p := held_out.get("log_rank", {}).get("p")) is not None:
        out.print(f"Log-rank test of the risk groups: p = {p:.2g}")
    if "by_class" in held_out:
        recalls = {name: scores["recall"] for name, scores in held_out["by_class"].items()}
        lowest_first = {name: f"{recalls[name]:.1%}" for name in sorted(recalls, key=lambda name: recalls[name])}
        out.print(f"Recall, lowest first: {_format_by_name(lowest_first)}")


def _print_positive_class(positive_class: object) -> None:
    if positive_class is not None:
        out.print(f"AUPRC is that of the class '{printable(positive_class)}'.")


def print_run(run: "Run") -> None:
    metrics = run.metrics
    print_scores({part: metrics[part] for part in ("train", "validation", "test", "cv") if part in metrics})
    threshold = metrics.get("calibration", {}).get("threshold", DEFAULT_THRESHOLD)
    if not isinstance(threshold, list) and threshold != DEFAULT_THRESHOLD:
        out.print(f"It answers {printable(run.model.schema.classes[1])} above a probability of {threshold:.3g}.")
    if run.panel is not None:
        _print_panel(run.panel)
    if run.markers is not None and len(run.markers):
        _print_markers(run.markers)
    if run.suspects is not None and (count := run.suspects["id"].nunique()):
        out.print(f"Held-out samples with a suspect view: {count}. They are in suspects.csv.")
    prefix = "Interrupted. " if metrics["interrupted"] else ""
    out.print(f"{prefix}Kept epoch {metrics['best_epoch']} of {metrics['epochs']}. The run is in {printable(run.path)}")


def _print_panel(panel: "pd.DataFrame") -> None:
    metric = panel.columns[1]
    rows = [[int(row[0]), *(format_number(score, metric) for score in row[1:4])] for row in panel.to_numpy()]
    out.print()
    print_table(["features", METRIC_TITLES.get(metric, metric), "95% from", "to"], rows)
    out.print("To train a panel, give train its file, as in --views RUN/panel_5.json.")


def _print_markers(markers: "pd.DataFrame") -> None:
    called = markers[markers["q"] < MAX_Q].sort_values("importance", ascending=False)
    called = called.drop_duplicates(["view", "feature"]).drop(columns="correlation")
    out.print(f"\nMarkers with q below {MAX_Q}: {len(called)}. markers.csv has every feature.")
    if len(called):
        _print_frame(called.head(MAX_MARKERS).set_index("view"))
    out.print()


def print_comparison(comparison: "Comparison") -> None:
    table = comparison.table().iloc[:, :COMPARISON_COLUMNS]
    print_table(list(table.columns), table.to_numpy())
    _print_positive_class(comparison.positive_class)
    out.print(f"The tables and report.html are in {printable(comparison.path)}")


def print_explanation(explanation: "Explanation", features_per_view: int, sample_count: int) -> None:
    """`sample_count` is the number of samples that were given, of which the explanation may use fewer."""
    if explanation.folds > 1:
        introduction = f"From {explanation.samples} held-out rows of {explanation.folds} folds."
    else:
        introduction = f"From {explanation.samples} of the {sample_count} samples"
        introduction += ", which the model was not trained on." if explanation.held_out else "."
    views = explanation.views
    if explanation.samples == 1:  # One sample defines no useful metric.
        views = views.assign(worth=math.nan, alone=math.nan)
    if views["worth"].notna().any():
        introduction += f" Worth is how much {explanation.metric} worsens without the view."
    out.print(introduction)
    if explanation.prediction:
        cells = explanation.prediction.items()
        shown = {name: format_number(cell) if isinstance(cell, float) else printable(cell) for name, cell in cells}
        out.print(_format_by_name(shown, MAX_ROWS))
    _print_frame(views)
    _print_attention(explanation)
    out.print()
    _print_frame(explanation.top(features_per_view).drop(columns=["rank", "effect"]).set_index("view"))
    if "direction" in explanation.features:
        out.print("The direction is that of the value, against its training mean.")
    if explanation.features["stability"].isna().all():
        out.print("--cv 5 shows how stable the ranking is across folds.")


def _print_attention(explanation: "Explanation") -> None:
    if explanation.attention is not None:
        heading = "\nAttention."
        if explanation.hop_overlap is not None:
            heading += f" The hops overlap by {explanation.hop_overlap:.2f}, from 0 to 1."
        out.print(heading)
        _print_frame(explanation.attention)
    if explanation.attention_by_class is not None and 1 < len(explanation.attention_by_class) <= MAX_ROWS:
        _print_frame(explanation.attention_by_class)


def _print_frame(frame: "pd.DataFrame") -> None:
    frame = frame.dropna(axis=1, how="all")
    rows = [[format_number(cell) if isinstance(cell, float) else cell for cell in row] for row in frame.itertuples()]
    print_table([frame.index.name, *frame.columns], rows)


def print_search(trials_file: Path) -> None:
    """Prints the winner of a search beside its first trial, which is the untuned one."""
    with trials_file.open(encoding="utf-8", newline="") as file:
        trials = list(csv.DictReader(file))
    untuned = trials[0]
    winner = next(trial for trial in trials if trial["winner"] == "True")
    print_table(["", "untuned", f"winner (trial {winner['trial']})"], _trial_rows([untuned, winner]))
    failed_count = sum(trial["status"] == "failed" for trial in trials)
    failures = f", of which {failed_count} failed," if failed_count else ""
    out.print(f"{len(trials)} trials{failures} are in {printable(trials_file)}\n")


def _trial_rows(trials: Sequence[Mapping[str, str]]) -> list[list[str]]:
    """With one column a trial: a row for the score, and one for each option that any of the trials has."""
    # In trials.csv the score follows "winner", and the options lie between "seconds" and the last column.
    columns = list(trials[0])
    score_column = columns[columns.index("winner") + 1]
    option_columns = columns[columns.index("seconds") + 1 : -1]

    metric = score_column.removeprefix("val_")
    scores = [trial[score_column] for trial in trials]
    rows = [
        [f"{metric} in the search", *(format_number(float(score), metric) if score else "failed" for score in scores)]
    ]
    for option in option_columns:
        values = [_shorten_decimal(trial[option]) for trial in trials]
        if any(values):
            rows.append([option, *values])
    return rows


def _shorten_decimal(cell: str) -> str:
    return f"{float(cell):.3g}" if re.fullmatch(r"\d+\.\d+(e-\d+)?", cell) else cell


def print_export(export: TFLiteExport) -> None:
    size = f"{export.size / 1e6:.2f} MB" if export.size >= 1e6 else f"{export.size / 1e3:.0f} kB"
    out.print(f"TFLite: {printable(export.path)}, {size}")
    difference = f"{export.largest_difference:.1e}"
    if export.agreement is None:
        check = f"answers differ by at most {difference}, in probability or in the target's deviation"
    else:
        check = f"{export.agreement:.1%} of classes agree; probabilities differ by at most {difference}"
    if export.accuracy_change is not None:
        check += f"; accuracy changes by {100 * export.accuracy_change:+.1f} points"
    out.print(f"  On {export.rows} rows, with and without absent views: {check}.")

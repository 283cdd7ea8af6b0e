"""Each command's result, as it is printed."""

import csv
import math
import re
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Any

from samv_cli.printing import out, print_notes, print_table, printable

SHARES = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "macro_f1": "macro-F1"}
TITLES = SHARES | {name: name.upper() for name in ("auroc", "auprc", "r2", "rmse", "mae")}
TITLES |= {"log_loss": "log loss", "spearman": "Spearman"}
MOST_ROWS = 20


def size(samples: int, views: int, classes: Sized, targets: Sized) -> str:
    outputs = f"{len(targets)} target{'s' * (len(targets) > 1)}" if len(targets) else f"{len(classes)} classes"
    return f"{samples} samples, {views} views, {outputs}"


def figure(value: float | None, name: str = "") -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.1%}" if name in SHARES else f"{value:.3f}" if 0.01 <= abs(value) < 100 else f"{value:.4g}"


def print_description(found: Mapping[str, Any]) -> None:
    targets = found.get("targets", {})
    out.print(size(found["samples"], len(found["views"]), found["classes"], targets))
    rows = (
        (
            name,
            f"{view['kind']} of {' x '.join(map(str, view['shape']))}" if "shape" in view else view["width"],
            len(view["categorical"]),
            f"{view['sparsity']:.1%}",
            view["absent"],
            _counts(view["absent_by_class"]),
        )
        for name, view in found["views"].items()
    )
    print_table(["view", "columns", "categorical", "zeros", "absent", "absent by class"], rows)
    if targets:
        figures = ((name, *map(figure, own.values())) for name, own in targets.items())
        print_table(["target", "mean", "deviation", "least", "most"], figures)
    else:
        out.print(f"Classes: {_counts(found['classes'], 20) or 'none. Name the labels with --label.'}")
    if (found["classes"] or targets) and found["unlabelled"]:
        out.print(f"Unlabelled: {found['unlabelled']}")
    if found["groups"]:
        out.print(f"Groups: {found['groups']}")
    if found["split"]:
        out.print(f"Split: {_counts(found['split'])}")
    print_notes(found["notes"], out)


def _counts(counts: Mapping[str, Any], most: int = 6) -> str:
    shown = ", ".join(f"{printable(name)}: {count}" for name, count in list(counts.items())[:most])
    return shown + (f", and {len(counts) - most} more" if len(counts) > most else "")


def print_scores(parts: Mapping[str, Mapping[str, Any]]) -> None:
    """The last part is the held-out one, and gets the details."""
    last = list(parts.values())[-1]
    names = list(last["baseline"])
    rows = [(part, scores["samples"], *(figure(scores[n], n) for n in names)) for part, scores in parts.items()]
    if "interval" in last:
        for at, end in enumerate(("  95% from", "  to")):
            rows.append((end, "", *(figure(last["interval"][name][at], name) for name in names)))
    rows.append(("guessing", "", *(figure(last["baseline"][name], name) for name in names)))
    print_table(["", "samples", *(TITLES.get(name, name) for name in names)], rows)
    if 1 < len(by_target := last.get("by_target", ())) <= MOST_ROWS:
        out.print()
        figures = ((target, *map(figure, own.values())) for target, own in by_target.items())
        print_table(["target", *(TITLES.get(name, name) for name in names)], figures)
    if "by_class" in last:
        recalls = sorted(last["by_class"].items(), key=lambda pair: pair[1]["recall"])
        out.print(f"Recall, lowest first: {_counts({name: format(own['recall'], '.1%') for name, own in recalls})}")


def print_run(run: Any) -> None:
    metrics = run.metrics
    print_scores({part: metrics[part] for part in ("train", "validation", "test", "cv") if part in metrics})
    if (threshold := metrics.get("calibration", {}).get("threshold", 0.5)) != 0.5:
        out.print(f"It answers {printable(run.model.schema.classes[1])} above a probability of {threshold:.3g}.")
    ending = "Interrupted. " if metrics["interrupted"] else ""
    out.print(f"{ending}Kept epoch {metrics['best_epoch']} of {metrics['epochs']}. The run is in {printable(run.path)}")


def print_comparison(comparison: Any) -> None:
    table = comparison.table().iloc[:, :4]
    print_table(list(table.columns), table.to_numpy())
    out.print(f"The tables, with every metric, are in {printable(comparison.path)}")


def print_explanation(explanation: Any, top: int, given: int) -> None:
    source = f"held-out rows of {explanation.folds} folds" if explanation.folds > 1 else f"of the {given} samples"
    worth = f" Worth is how much {explanation.metric} worsens without the view."
    out.print(f"From {explanation.samples} {source}.{worth * bool(explanation.views['worth'].notna().any())}")
    _print_frame(explanation.views)
    if explanation.attention is not None:
        overlap = explanation.hop_overlap
        out.print("\nAttention." + ("" if overlap is None else f" The hops overlap by {overlap:.2f}, from 0 to 1."))
        _print_frame(explanation.attention)
    if explanation.attention_by_class is not None and 1 < len(explanation.attention_by_class) <= MOST_ROWS:
        _print_frame(explanation.attention_by_class)
    out.print()
    _print_frame(explanation.top(top).drop(columns="rank").set_index("view"))
    if explanation.features["stability"].isna().all():
        out.print("--cv 5 shows how stable the ranking is across folds.")


def _print_frame(frame: Any) -> None:
    frame = frame.dropna(axis=1, how="all")
    rows = ([figure(cell) if isinstance(cell, float) else cell for cell in row] for row in frame.itertuples())
    print_table([frame.index.name, *frame.columns], rows)


def print_search(table: Path) -> None:
    """The winner of a search beside its first trial, the untuned one."""
    with table.open(encoding="utf-8", newline="") as file:
        trials = list(csv.DictReader(file))
    pair = trials[0], next(trial for trial in trials if trial["winner"] == "True")
    names = list(pair[0])
    key = names[names.index("winner") + 1]
    metric = key.removeprefix("val_")
    scores = [figure(float(trial[key]), metric) if trial[key] else "failed" for trial in pair]
    rows = [(name, *(_brief(trial[name]) for trial in pair)) for name in names[names.index("seconds") + 1 : -1]]
    headings = ["", "untuned", f"winner (trial {pair[1]['trial']})"]
    print_table(headings, [(f"{metric} in the search", *scores), *(row for row in rows if any(row[1:]))])
    failed = sum(trial["status"] == "failed" for trial in trials)
    out.print(f"{len(trials)} trials{f', of which {failed} failed,' if failed else ''} are in {printable(table)}\n")


def _brief(cell: str) -> str:
    return f"{float(cell):.3g}" if re.fullmatch(r"\d+\.\d+(e-\d+)?", cell) else cell


def print_export(export: Any) -> None:
    out.print(f"TFLite: {printable(export.path)}, {export.size / 1e6:.2f} MB")
    change = (
        "" if export.accuracy_change is None else f"; accuracy changes by {100 * export.accuracy_change:+.1f} points"
    )
    found = f"answers differ by at most {export.largest_difference:.1e} of the target's deviation"
    if export.agreement is not None:
        found = (
            f"{export.agreement:.1%} of classes agree; probabilities differ by at most {export.largest_difference:.1e}"
        )
    out.print(f"  On {export.rows} rows, with and without absent views: {found}{change}.")

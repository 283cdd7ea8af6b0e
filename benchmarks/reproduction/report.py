"""The results as Markdown: Table 3 beside the published one, Figure 2, the ablations, and the verdicts."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.reproduction import claims, figure
from benchmarks.reproduction.plan import POOLINGS
from benchmarks.reproduction.published import TABLE_3
from benchmarks.reproduction.results import Results
from samv_data.files import write_atomically

TITLES = {
    "mvnmf": "MVNMF",
    "multinmf": "MultiNMF",
    "mvcc": "MVCC",
    "after_dics": "After DICS",
    "max": "Max pooling",
    "mean": "Mean pooling",
    "weighted_sum": "Weighted sum",
    "attention": "SAMVDPC",
    "hop_a_view": "SAMVDPC with a hop for each view",
    "concat": "Concatenation",
    "defaults": "Our defaults",
    "pipeline": "scikit-learn pipeline",
}
FIGURES = ("accuracy", "hop overlap")
NOT_RUN = "not run"

Row = Sequence[str]


def write_report(results: Results) -> None:
    sets, drawn = results.plan.sets, figure.draw(results, results.out / "figure2.png")
    ablated = results.plan.ablation_sets
    sections = [
        "# The paper's experiment",
        f"Test accuracy in percent, as the mean ± deviation over {results.plan.runs} runs.",
        "## Table 3",
        _table(["Method", *sets], _table_3(results)),
        "`?` is illegible in our copy of the paper. Leaves and YaleFace are our reconstructions.",
        "### More than one published deviation away",
        _table(["Method", "Set", "Ours minus published", "Published deviation"], _far_cells(results)),
        "## Figure 2",
        "![Loss and accuracy by epoch](figure2.png)" if drawn else f"It was {NOT_RUN}.",
        "## Ablations",
        "Hop overlap is the mean cosine between two hops: 0 if they read different views, and 1 if they are alike.",
        _table(
            ["Change to the preset", *(f"{name}: {kind}" for kind in FIGURES for name in ablated)], _ablations(results)
        ),
        "## Claims",
        "Each gap is paired by run, with its corrected 95% interval. docs/paper.md defines the figures and verdicts.",
        _table(["Claim", "Set", "Gaps", "Verdict"], _claims(results)),
    ]
    write_atomically(results.out / "report.md", "\n\n".join(sections) + "\n")


def _table(headings: Row, rows: Iterator[Row]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
    return "\n".join(lines) if len(lines) > 2 else "None so far."


def _cell(runs: np.ndarray | None, digits: int = 1) -> str:
    if runs is None:
        return NOT_RUN
    return "n/a" if np.isnan(runs).any() else f"{runs.mean():.{digits}f} ± {runs.std(ddof=1):.{digits}f}"


def _table_3(results: Results) -> Iterator[Row]:
    ours = [results.accuracy("table", name) for name in results.plan.sets]
    for method, title in TITLES.items():
        yield [title, *(_cell(own.get(method)) for own in ours)]
        cells = [TABLE_3.get(method, {}).get(name) for name in results.plan.sets]
        if any(cells):
            yield ["*published*", *(f"*{cell[0]:.1f} ± {cell[1]:.1f}*" if cell else "?" for cell in cells)]


def _far_cells(results: Results) -> Iterator[Row]:
    for name in results.plan.sets:
        for method, runs in results.accuracy("table", name).items():
            cell = TABLE_3.get(method, {}).get(name)
            if cell and abs(gap := round(runs.mean() - cell[0], 1)) > cell[1]:
                yield [TITLES[method], name, f"{gap:+.1f}", f"{cell[1]:.1f}"]


def _overlaps(results: Results, name: str) -> dict[str, np.ndarray]:
    return {
        method: np.array(runs, float) for method, runs in results.measured("ablations", name, "hop_overlap").items()
    }


def _ablations(results: Results) -> Iterator[Row]:
    accuracy = [results.accuracy("ablations", name) for name in results.plan.ablation_sets]
    overlap = [_overlaps(results, name) for name in results.plan.ablation_sets]
    for method in dict.fromkeys(method for own in accuracy for method in own):
        cells = [*(_cell(own.get(method)) for own in accuracy), *(_cell(own.get(method), 2) for own in overlap)]
        yield ["none" if method == "preset" else method, *cells]


def _claims(results: Results) -> Iterator[Row]:
    accuracy = {name: results.accuracy("table", name) for name in results.plan.sets}
    for name, figures in accuracy.items():
        yield _claim("Attention is more accurate", name, figures, "attention", POOLINGS, 1)
    if len(accuracy) > 1:  # The sets share no rows, so their means need no correction.
        everywhere = [method for method in TITLES if all(method in own for own in accuracy.values())]
        means = {method: np.array([own[method].mean() for own in accuracy.values()]) for method in everywhere}
        yield _claim("Attention is more accurate", "all", means, "attention", POOLINGS, 1, held_ratio=0)
    for claim, log, measure in (
        ("Attention converges in fewer epochs", "loss", claims.epochs_to_converge),
        ("Its loss is steadier", "loss", claims.jitter),
        ("Its accuracy is steadier", "val_accuracy", claims.jitter),
    ):
        for name in results.plan.curve_epochs:
            figures = {fusion: measure(runs) for fusion, runs in results.curves(name, log).items()}
            yield _claim(claim, name, figures, "attention", POOLINGS, -1)
    for claim, method in (("The paper's penalty", "preset"), ("A penalty of 1", "penalty=1")):
        for name in results.plan.ablation_sets:
            yield _claim(f"{claim} lowers hop overlap", name, _overlaps(results, name), method, ["penalty=0"], -1)


def _claim(
    claim: str,
    name: str,
    figures: dict[str, np.ndarray],
    ours: str,
    rivals: Row,
    sign: int,
    held_ratio: float = claims.HELD_RATIO,
) -> Row:
    if not figures.keys() >= {ours, *rivals}:
        return [claim, name, "", NOT_RUN]
    gaps = {rival: claims.gap(figures[ours], figures[rival], held_ratio) for rival in rivals}
    shown = [f"{mean:+.3g} ({low:+.3g} to {high:+.3g}) on {rival}" for rival, (mean, low, high) in gaps.items()]
    return [claim, name, "; ".join(shown), claims.verdict(list(gaps.values()), sign)]

"""The results as Markdown: Table 3 beside the published one, Figure 2, the ablations, and the verdicts."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.reproduction import claims, figure
from benchmarks.reproduction.plan import POOLINGS
from benchmarks.reproduction.published import TABLE_3
from benchmarks.reproduction.results import Results
from samv_keras.files import write_whole

TITLES = {
    "mvnmf": "MVNMF",
    "multinmf": "MultiNMF",
    "mvcc": "MVCC",
    "after_dics": "After DICS",
    "max": "Max pooling",
    "mean": "Mean pooling",
    "weighted_sum": "Weighted sum",
    "attention": "SAMVDPC",
    "preset": "SAMVDPC at the preset's rate",
    "hop_a_view": "SAMVDPC with a hop for each view",
    "concat": "Concatenation",
    "defaults": "Our defaults",
    "pipeline": "scikit-learn pipeline",
}
PUBLISHED = TABLE_3 | {"preset": TABLE_3["attention"]}
NOT_RUN = "not run"

Row = Sequence[str]


def write_report(results: Results) -> None:
    sets, drawn = results.plan.sets, figure.draw(results, results.out / "figure2.png")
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
        _table(["Set", "Change to the preset", "Accuracy", "Hop overlap"], _ablations(results)),
        "## Claims",
        "Each gap is paired by run, with its corrected 95% interval. docs/paper.md defines the figures and verdicts.",
        _table(["Claim", "Set", "Gaps", "Verdict"], _claims(results)),
    ]
    write_whole(results.out / "report.md", "\n\n".join(sections) + "\n")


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
            cell = PUBLISHED.get(method, {}).get(name)
            if cell and abs(gap := round(runs.mean() - cell[0], 1)) > cell[1]:
                yield [TITLES[method], name, f"{gap:+.1f}", f"{cell[1]:.1f}"]


def _overlaps(results: Results, name: str) -> dict[str, np.ndarray]:
    return {
        method: np.array(runs, float) for method, runs in results.measured("ablations", name, "hop_overlap").items()
    }


def _ablations(results: Results) -> Iterator[Row]:
    for name in results.plan.figure_sets:
        accuracy = results.accuracy("ablations", name)
        for method, overlap in _overlaps(results, name).items():
            yield [name, "none" if method == "preset" else method, _cell(accuracy[method]), _cell(overlap, 3)]


def _claims(results: Results) -> Iterator[Row]:
    for name in results.plan.sets:
        yield _claim("Attention is more accurate", name, results.accuracy("table", name), "attention", POOLINGS, 1)
    for claim, log, measure in (
        ("Attention converges in fewer epochs", "loss", claims.epochs_to_converge),
        ("Its loss is steadier", "loss", claims.jitter),
        ("Its accuracy is steadier", "val_accuracy", claims.jitter),
    ):
        for name in results.plan.figure_sets:
            figures = {fusion: measure(runs) for fusion, runs in results.curves(name, log).items()}
            yield _claim(claim, name, figures, "attention", POOLINGS, -1)
    for claim, method in (("The paper's penalty", "preset"), ("A penalty of 1", "penalty=1")):
        for name in results.plan.figure_sets:
            yield _claim(f"{claim} lowers hop overlap", name, _overlaps(results, name), method, ["penalty=0"], -1)


def _claim(claim: str, name: str, figures: dict[str, np.ndarray], ours: str, rivals: Row, sign: int) -> Row:
    if not figures.keys() >= {ours, *rivals}:
        return [claim, name, "", NOT_RUN]
    gaps = {rival: claims.gap(figures[ours], figures[rival]) for rival in rivals}
    shown = [f"{mean:+.3g} ({low:+.3g} to {high:+.3g}) on {rival}" for rival, (mean, low, high) in gaps.items()]
    return [claim, name, "; ".join(shown), claims.verdict(list(gaps.values()), sign)]

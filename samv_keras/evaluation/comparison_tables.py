"""A comparison's scores as means, paired differences, and tables for a manuscript."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from samv_data.spreadsheets import write_csv
from samv_keras.evaluation.intervals import LEVEL, interval, p_value
from samv_keras.tasks import METRICS

LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"${code}$" for mark, code in {"±": r"\pm", "²": "^2", "<": "<", ">": ">", "|": "|"}.items()},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}"},
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` wrote.

    Attributes:
        scores: Every metric for each method and fold.
        summary: For each method, every metric's mean over the folds, and its deviation.
        differences: For each pair of methods and each metric, `method` minus `against`, with its interval and `p`.
    """

    path: Path
    metric: str
    scores: pd.DataFrame
    summary: pd.DataFrame
    differences: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """As text: the chosen metric, its difference from the first method's, and then the other metrics."""
        first = self.summary.index[0]
        gaps = self.differences[(self.differences["against"] == first) & (self.differences["metric"] == self.metric)]
        gaps, digits = gaps.set_index("method").reindex(self.summary.index), self._digits(self.metric)
        ranges = [
            f"{gap.difference:+.{digits}f} ({gap.low:+.{digits}f} to {gap.high:+.{digits}f})"
            for gap in gaps.itertuples()
        ]
        columns = {
            METRICS[self.metric].title: self._cells(self.metric),
            f"minus {first} ({LEVEL:.0%} interval)": ["", *ranges[1:]],
            "p": ["", *("<0.001" if p < 0.001 else f"{p:.3f}" for p in gaps["p"].iloc[1:])],
            **{METRICS[name].title: self._cells(name) for name in self.scores.columns if name != self.metric},
        }
        return pd.DataFrame(columns, self.summary.index).replace(r".*nan.*", "n/a", regex=True).reset_index()

    def _digits(self, metric: str) -> int:
        """Three, or as many as give the largest mean three figures."""
        largest = self.summary[metric].abs().max()
        return 3 if METRICS[metric].bounds[1] == 1 or not largest > 0 else max(0, 2 - int(f"{largest:e}".split("e")[1]))

    def _cells(self, metric: str) -> list[str]:
        pairs, digits = self.summary[[metric, f"{metric}_deviation"]].to_numpy(), self._digits(metric)
        return [f"{mean:.{digits}f} ± {deviation:.{digits}f}" for mean, deviation in pairs]


def tabulate(folder: Path, scores: pd.DataFrame, metric: str, ratio: float) -> Comparison:
    summary = scores.groupby(level="method", sort=False).agg(["mean", "std"])
    summary.columns = [name + {"mean": "", "std": "_deviation"}[figure] for name, figure in summary.columns]
    rows = []
    for (against, method), name in itertools.product(itertools.combinations(summary.index, 2), scores.columns):
        gaps = scores.loc[method][name] - scores.loc[against][name]
        mean = gaps.mean()
        rows.append([method, against, name, mean, *interval(mean, gaps, ratio), p_value(mean, gaps, ratio)])
    differences = pd.DataFrame(rows, columns=["method", "against", "metric", "difference", "low", "high", "p"])
    return Comparison(folder, metric, scores, summary, differences)


def write_tables(comparison: Comparison, folder: Path) -> None:
    write_csv(comparison.scores.reset_index(), folder / "folds.csv")
    write_csv(comparison.summary.reset_index(), folder / "summary.csv")
    write_csv(comparison.differences, folder / "differences.csv")
    table = comparison.table()
    rows = [[" ".join(cell.split()) for cell in row] for row in (table.columns, *table.to_numpy())]
    folds = len(comparison.scores) // len(table)
    caption = (
        f"Mean ± deviation over {folds} splits. Differences are paired, with Nadeau and Bengio's correction for"
        " overlapping splits, and none for the number of methods."
    )
    (folder / "summary.md").write_text(_markdown(rows, caption), encoding="utf-8")
    (folder / "summary.tex").write_text(_latex(rows, caption), encoding="utf-8")


def _markdown(rows: list[list[str]], caption: str) -> str:
    lines = [[re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", cell) for cell in row] for row in rows]
    lines.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}\n"


def _latex(rows: list[list[str]], caption: str) -> str:
    marks = str.maketrans(LATEX)
    head, *body = (" & ".join(cell.translate(marks) for cell in row) + r" \\" for row in rows)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(marks)}}}"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])

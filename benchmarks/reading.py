"""reading.py tall-MEGABYTES|wide-COLUMNS|mat-ROWS: the time and memory of `load_views`, for a CSV beside pandas."""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import scipy.io

import samv_keras as samv
from benchmarks.common import median_seconds, peak_memory_mib, report

USUAL_COLUMNS = 500  # Of a tall CSV file, and of each view in a MAT file.
ROWS_PER_MEGABYTE = 210  # At that many columns.
WIDE_ROWS = 200
DISTINCT_ROWS = 50  # The others repeat them, since formatting numbers is slow.


def write_csv(path: Path, rows: int, columns: int) -> None:
    """Ids, labels and two views of measurements, of which one in a thousand is NA."""
    random = np.random.default_rng(0)
    is_missing = random.random((DISTINCT_ROWS, columns)) < 0.001
    numbers = np.char.mod("%.6f", random.normal(size=(DISTINCT_ROWS, columns)))
    lines = [",".join(cells) for cells in np.where(is_missing, "NA", numbers)]
    names = [f"a_{column}" if column < columns / 2 else f"b_{column}" for column in range(columns)]
    with path.open("w") as file:
        print("id", "label", *names, sep=",", file=file)
        for row in range(rows):
            print(f"s{row},class{row % 3},{lines[row % DISTINCT_ROWS]}", file=file)


def write_mat(path: Path, rows: int) -> None:
    view = np.random.default_rng(0).random((USUAL_COLUMNS, rows), "float32")  # One column a sample, as is usual there.
    scipy.io.savemat(path, {"x1": view, "x2": view, "y": np.arange(rows) % 3})


def main(kind: str, size: int, folder: Path) -> None:
    path = folder / ("data.mat" if kind == "mat" else "data.csv")
    if kind == "mat":
        write_mat(path, rows=size)
    elif kind == "tall":
        write_csv(path, rows=size * ROWS_PER_MEGABYTE, columns=USUAL_COLUMNS)
    else:
        write_csv(path, rows=WIDE_ROWS, columns=size)

    mib_before = psutil.Process().memory_info().rss / 2**20
    figures = {"file_mb": path.stat().st_size / 1e6}
    figures["ours_s"] = median_seconds(lambda: samv.load_views(path), repeats=1 if size > 10**5 else 3)
    figures["extra_peak_mib"] = peak_memory_mib() - mib_before
    if kind != "mat":
        # pyarrow refuses a line that is longer than its block.
        with contextlib.suppress(pd.errors.ParserError, pd.errors.EmptyDataError):
            figures["pandas_s"] = median_seconds(lambda: pd.read_csv(path, engine="pyarrow"), repeats=3)
    report(**figures)


if __name__ == "__main__":
    kind, size = sys.argv[1].split("-")
    with tempfile.TemporaryDirectory() as scratch:
        main(kind, int(size), Path(scratch))

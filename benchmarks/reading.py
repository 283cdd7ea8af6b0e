"""`load_views` on a CSV of tall-MEGABYTES or wide-COLUMNS beside pandas with pyarrow, or on mat-ROWS."""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

import samv_keras as samv
from benchmarks.common import median_seconds, memory, report


def write_csv(path: Path, rows: int, columns: int) -> None:
    """Ids, labels and measurements, of which one in a thousand is NA."""
    random = np.random.default_rng(0)
    cells = np.where(random.random((50, columns)) < 0.001, "NA", np.char.mod("%.6f", random.normal(size=(50, columns))))
    lines = [",".join(row) for row in cells]
    with path.open("w") as file:
        print("id,label", *(f"{'ab'[2 * at // columns]}_{at}" for at in range(columns)), sep=",", file=file)
        for row in range(rows):
            print(f"s{row},class{row % 3},{lines[row % 50]}", file=file)


def main(kind: str, size: int, folder: Path) -> None:
    path = folder / ("data.mat" if kind == "mat" else "data.csv")
    if kind == "mat":
        view = np.random.default_rng(0).random((500, size), "float32")
        scipy.io.savemat(path, {"x1": view, "x2": view, "y": np.arange(size) % 3})
        del view
    else:
        write_csv(path, *((size * 210, 500) if kind == "tall" else (200, size)))
    before = memory("VmRSS")
    figures = {
        "file_mb": path.stat().st_size / 1e6,
        "ours_s": median_seconds(lambda: samv.load_views(path), 1 if size > 10**5 else 3),
    }
    figures["extra_peak_mib"] = memory() - before
    with contextlib.suppress(
        pd.errors.ParserError, pd.errors.EmptyDataError
    ):  # pyarrow refuses lines longer than its block.
        if kind != "mat":
            figures["pandas_s"] = median_seconds(lambda: pd.read_csv(path, engine="pyarrow"), 3)
    report(**figures)


if __name__ == "__main__":
    kind, size = sys.argv[1].split("-")
    with tempfile.TemporaryDirectory() as folder:
        main(kind, int(size), Path(folder))

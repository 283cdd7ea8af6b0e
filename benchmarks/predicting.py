"""predicting.py csv-MEGABYTES|parquet-MEGABYTES: the peak memory of predicting for a file, in chunks and read whole."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import peak_memory_mib, report

COLUMNS = [f"{view}_{number}" for view in "abc" for number in range(20)]
ROWS_PER_MEGABYTE = {"csv": 1730, "parquet": 4300}
TRAINING_ROWS = 100


def random_table(rows: int) -> pl.DataFrame:
    values = np.random.default_rng(0).standard_normal((rows, len(COLUMNS)), "float32")
    return pl.DataFrame(values, COLUMNS).select(pl.format("s{}", pl.row_index()).alias("id"), pl.all())


def train(folder: Path) -> None:
    import samv_keras as samv

    random_table(TRAINING_ROWS).with_columns(label=pl.row_index() % 3).write_csv(folder / "study.csv")
    samv.train(folder / "study.csv", folder / "run", epochs=1)


def predict(folder: Path, file: Path) -> None:
    """Prints the peak of this process. Chunks come first, since a peak can only rise."""
    import samv_keras as samv

    run = samv.load_run(folder / "run")
    run.predict(run.read(folder / "study.csv"))
    figures = {"file_mb": file.stat().st_size / 1e6, "small_file_peak_mib": peak_memory_mib()}
    figures["rows"] = run.predict_file(file, folder / "chunks.csv", overwrite=True)
    figures["chunks_peak_mib"] = peak_memory_mib()
    run.predict(run.read(file), folder / "whole.csv", overwrite=True)
    figures["whole_peak_mib"] = peak_memory_mib()
    if (folder / "chunks.csv").read_bytes() != (folder / "whole.csv").read_bytes():
        sys.exit("The predictions differ.")
    report(**figures)


def write_file(folder: Path, kind: str, megabytes: int) -> Path:
    file = folder / f"new.{kind}"
    table = random_table(megabytes * ROWS_PER_MEGABYTE[kind])
    if kind == "csv":
        table.write_csv(file, float_precision=6)
    else:
        table.write_parquet(file)
    return file


def main(kind: str, megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        train(Path(scratch))
        file = write_file(Path(scratch), kind, megabytes)
        subprocess.run([sys.executable, "-m", "benchmarks.predicting", scratch, file], check=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:  # The process that is measured.
        predict(Path(sys.argv[1]), Path(sys.argv[2]))
    else:
        kind, size = sys.argv[1].split("-")
        main(kind, int(size))

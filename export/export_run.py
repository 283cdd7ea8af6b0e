"""Export a run for a server and for a device: python export/export_run.py RUN OUT

Writes the next version under OUT/serving, and OUT/VERSION.tflite with 8-bit weights. `samv export` has more options.
"""

import argparse
from pathlib import Path

import samv_keras as samv


def export(run_folder: Path, out: Path) -> None:
    run = samv.load_run(run_folder)
    check_rows = run.held_out()  # Each export must predict these as the model does.
    version_folder = samv.export_saved_model(run.model, out / "serving", check_rows)
    print(version_folder)
    print(samv.export_tflite(run.model, out / f"{version_folder.name}.tflite", check_rows, quantize="dynamic"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    try:
        export(arguments.run, arguments.out)
    except samv.InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

"""Export a run for a server and for a device: python export/export_run.py RUN OUT

Writes the next version under OUT/serving, and OUT/VERSION.tflite with 8-bit weights. `samv export` has more options.
"""

import argparse
from pathlib import Path

import samv_keras as samv

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    try:
        run = samv.load_run(arguments.run)
        rows = run.held_out()
        version = samv.export_saved_model(run.model, arguments.out / "serving", rows)
        print(version)
        print(samv.export_tflite(run.model, arguments.out / f"{version.name}.tflite", rows, quantize="dynamic"))
    except samv.InputError as error:
        parser.exit(2, f"Error: {error}\n")

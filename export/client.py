"""What the three clients share: tables in, by the export's schema, and one line of JSON a sample out.

It needs NumPy and pandas alone, so that it can be copied to wherever the requests are made.
"""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Schema = Mapping[str, Any]
Inputs = dict[str, np.ndarray]
UNSEEN = -1


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", type=Path, help="CSV or NPY files named after the views, or one CSV file")
    parser.add_argument("--id", help="the column with the samples' ids, by which the tables are joined")
    parser.add_argument(
        "--batch-size", type=int, default=32, help="rows a request; at most the server's max_batch_size"
    )
    return parser


def read_inputs(schema: Schema, paths: list[Path], id_column: str | None) -> tuple[list[str], Inputs]:
    """The samples' ids, and the inputs of the signature `masked`. A view that a sample lacks is absent."""
    if not paths:
        raise ValueError("Name at least one table.")
    arrays = _read_arrays(schema, [path for path in paths if path.suffix == ".npy"], id_column)
    tables = _read_tables(schema, [path for path in paths if path.suffix != ".npy"], id_column)
    if id_column is None and len({len(table) for table in (*tables.values(), *arrays.values())}) > 1:
        raise ValueError("The tables differ in length. Name their id column with --id.")
    indexes = [*(table.index for table in tables.values()), *(range(len(array)) for array in arrays.values())]
    ids = list(dict.fromkeys(sample for index in indexes for sample in index))
    inputs, present = {}, []
    for view in schema["views"]:
        table = tables.get(view["name"])
        values = arrays.get(view["name"]) if table is None else _values(view, table.reindex(ids))
        values = np.full((len(ids), *_shape(view, steps=1)), np.nan) if values is None else values
        present.append(np.asarray(~np.isnan(values.reshape(len(ids), -1)).all(axis=1)))
        # Zeros in an absent view, since strict JSON has no NaN. A lone missing value or padding still needs one.
        inputs[view["input"]] = np.where(present[-1], values.T, 0).T.astype("float32")
    return [str(sample) for sample in ids], {**inputs, "present": np.stack(present, axis=1).astype("float32")}


def _shape(view: Schema, steps: int) -> tuple[int, ...]:
    return (*([steps] if "steps" in view else view.get("size", [])), view["width"])


def _read_arrays(schema: Schema, paths: list[Path], id_column: str | None) -> Inputs:
    """Sequences and images, as the signature takes them."""
    views, arrays = {view["name"]: view for view in schema["views"]}, {}
    for path in paths:
        if id_column is not None or path.stem not in views:
            raise ValueError(f"{path} must be named after one of {list(views)}. It has no ids, so leave out --id.")
        arrays[path.stem] = values = np.load(path).astype("float32")
        if values.ndim < 2 or values.shape[1:] != _shape(views[path.stem], values.shape[1]):
            raise ValueError(f"{path} has shape {values.shape}, but the view is {views[path.stem]}"[:300])
    return arrays


def _read_tables(schema: Schema, paths: list[Path], id_column: str | None) -> dict[str, pd.DataFrame]:
    views = {view["name"]: view for view in schema["views"]}
    tables: dict[str, pd.DataFrame] = {}
    for path in paths:
        has_header = id_column is not None or path.stem not in views or views[path.stem]["columns"]
        table = pd.read_csv(path, dtype=str, header=0 if has_header else None, keep_default_na=False)
        if id_column is not None:
            if id_column not in table or table[id_column].duplicated().any():
                raise ValueError(f"{path} needs a column {id_column!r} with one id a sample.")
            table = table.set_index(id_column)
        held = [name for name, view in views.items() if view["columns"] and set(view["columns"]) <= set(table)]
        if path.stem not in views and (len(paths) > 1 or not held):
            raise ValueError(f"{path} is not named after one of the views {list(views)}, and does not hold them all.")
        tables |= dict.fromkeys([path.stem] if path.stem in views else held, table)
    if id_column is None and len(paths) > 1 and (unused := _shared_unused_columns(views, tables)):
        raise ValueError(f"Every table has the column {unused[0]!r}. Pass --id {unused[0]}, or delete the column.")
    return tables


def _shared_unused_columns(views: Mapping[str, Any], tables: dict[str, pd.DataFrame]) -> list[str]:
    """Most likely ids, in which case joining by row order would be a silent mistake."""
    unused = [set(table) - set(views[name]["columns"] or table) for name, table in tables.items()]
    return sorted(set.intersection(*unused))


def _values(view: Schema, table: pd.DataFrame) -> np.ndarray:
    if "kind" in view:
        raise ValueError(f"The view {view['name']!r} is no table. Give it as {view['name']}.npy.")
    columns = view["columns"] or list(table)
    if missing := [column for column in columns if column not in table]:
        raise ValueError(f"The view {view['name']!r} lacks the columns {missing[:5]}.")
    if len(columns) != view["width"]:
        raise ValueError(f"The view {view['name']!r} must have {view['width']} columns, but has {len(columns)}.")
    cells = table[columns].apply(lambda column: column.str.strip()).astype(object)
    cells = cells.mask(cells.isin(["", "NA", "N/A", "NaN", "nan", "null", "NULL"]))
    for column, categories in view["categories"].items():
        codes = pd.Index(categories).get_indexer(cells[column])
        cells[column] = np.where(cells[column].isna(), np.nan, np.where(codes < 0, UNSEEN, codes))
    return cells.to_numpy("float32")


def answer(arguments: argparse.Namespace, schema: Schema, predict: Callable[[Inputs], Any]) -> None:
    """`predict` gives the outputs of `masked`, by name, for one batch of its inputs."""
    ids, inputs = read_inputs(schema, arguments.tables, arguments.id)
    for start in range(0, len(ids), arguments.batch_size):
        rows = slice(start, start + arguments.batch_size)
        found = predict({name: values[rows] for name, values in inputs.items()})
        for at, sample in enumerate(ids[rows]):
            print(json.dumps({"id": sample, **_line(schema, {name: np.asarray(found[name][at]) for name in found})}))


def _line(schema: Schema, outputs: Inputs) -> dict[str, Any]:
    if "targets" in schema:
        return {"predictions": dict(zip(schema["targets"], outputs["predictions"].tolist(), strict=True))}
    classes = [str(label) for label in schema["classes"]]
    probabilities = dict(zip(classes, outputs["probabilities"].tolist(), strict=True))
    return {"prediction": classes[outputs["class_id"]], "probabilities": probabilities}  # It heeds the threshold.


def run(main: Callable[[], None], also: type[Exception] = ValueError) -> None:
    try:
        main()
    except (ValueError, OSError, also) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

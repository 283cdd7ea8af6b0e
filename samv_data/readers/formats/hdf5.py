"""HDF5 files."""

from pathlib import Path

import h5py
import numpy as np

from samv_data.errors import InputError, quoted
from samv_data.readers import limits
from samv_data.readers.formats.tenx import by_feature_type
from samv_data.readers.named_array import Matrix, NamedArray, arrays_in
from samv_data.readers.reading import Reading
from samv_data.readers.sparse import gather_sparse

# The attributes in which SciPy's users, anndata and h5sparse describe the group that holds a sparse matrix.
SPARSE_ATTRIBUTES = {
    "shape": "shape",
    "h5sparse_shape": "shape",
    "format": "format",
    "encoding-type": "format",
    "h5sparse_format": "format",
}


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    with h5py.File(path) as file:
        datasets = {key: dataset for key, dataset in checked_datasets(file, path).items() if _is_wanted(key, reading)}
        variables = {key: _read_dataset(dataset) for key, dataset in datasets.items()}
        if unread := [key for key, dataset in datasets.items() if dataset.dtype.names]:
            reading.note(
                f"{quoted(unread)} in {path.name} is a compound data set, and is left out. Save it as Parquet."
            )
        variables |= _sparse_descriptions(datasets)
        gathered = gather_sparse(variables, name)
        if tenx_arrays := _tenx_arrays(gathered, path, reading):
            return tenx_arrays
        arrays = list(arrays_in("", gathered))
        for array in arrays:
            if array.name in datasets:
                array.title = _title(datasets[array.name])
    return arrays


def _tenx_arrays(variables: dict[str, Matrix], path: Path, reading: Reading) -> list[NamedArray]:
    """10x Genomics keeps the lists within the sparse matrix's group. Early versions have one group a genome."""
    arrays = []
    for group, matrix in variables.items():
        features = variables.get(f"{group}/features/name", variables.get(f"{group}/gene_names"))
        if features is not None and f"{group}/barcodes" in variables:
            barcodes = variables[f"{group}/barcodes"].tolist()
            if f"{group}/features/feature_type" in variables:
                types = variables[f"{group}/features/feature_type"].tolist()
            else:
                types = [group] * len(features) if sum(key.endswith("/barcodes") for key in variables) > 1 else None
            arrays += by_feature_type(matrix, barcodes, features.tolist(), types, path.name, reading)
    return arrays


def checked_datasets(file: h5py.File, path: Path) -> dict[str, h5py.Dataset]:
    """Every dataset by its path, checked against the limits. Links to other files are not followed."""
    datasets: dict[str, h5py.Dataset] = {}

    def visit(key: str, node: h5py.HLObject) -> None:
        what = f"{key!r} in {path.name}"
        limits.check(what, key.count("/"), limits.MAX_NESTING, "levels of nesting")
        limits.check(path.name, len(datasets), limits.MAX_ARRAYS, "arrays")
        if isinstance(node, h5py.Dataset) and node.shape is not None:
            if node.external or node.is_virtual:
                raise InputError(f"{what} keeps its values in another file. Save a copy that holds them itself.")
            limits.check_shape(what, node.shape, item_bytes=node.dtype.itemsize)
            datasets[key] = node

    file.visititems(visit)
    limits.check(path.name, sum(dataset.size for dataset in datasets.values()), limits.MAX_CELLS, "values")
    return datasets


def _is_wanted(key: str, reading: Reading) -> bool:
    """The option `variables` names datasets, or the groups at the top of the file."""
    return not reading.variables or key in reading.variables or key.split("/")[0] in reading.variables


def _read_dataset(dataset: h5py.Dataset) -> np.ndarray:
    """Its text or numbers. Anything else, such as references, gives an empty array."""
    if h5py.check_string_dtype(dataset.dtype):
        return np.asarray(dataset.asstr("utf-8", "replace")[()], str)
    return np.asarray(dataset[()]) if dataset.dtype.kind in "biufc" else np.zeros(0)


def _sparse_descriptions(datasets: dict[str, h5py.Dataset]) -> dict[str, np.ndarray]:
    """The shape and format of each sparse matrix, as if they were datasets beside its `indptr`."""
    descriptions = {}
    for key, dataset in datasets.items():
        if key.endswith("/indptr"):
            for attribute, meaning in SPARSE_ATTRIBUTES.items():
                if attribute in dataset.parent.attrs:
                    descriptions[key.removesuffix("indptr") + meaning] = np.asarray(dataset.parent.attrs[attribute])
    return descriptions


def _title(dataset: h5py.Dataset) -> str | None:
    title = dataset.attrs.get("name")
    if isinstance(title, bytes):
        return title.decode(errors="replace")
    return title if isinstance(title, str) else None

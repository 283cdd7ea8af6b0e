"""The feature-barcode matrices of 10x Genomics: a Matrix Market file beside two lists, or one HDF5 group."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.formats import matrix_market, tenx_lists
from samv_data.readers.named_array import Matrix, NamedArray, labelled_matrix
from samv_data.readers.reading import Reading

DEFAULT_TYPE = "Gene Expression"  # Early versions have no other, and do not name it.


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    lists = tenx_lists(path)
    if not lists:
        raise InputError(f"{path.name} needs barcodes.tsv and features.tsv beside it, gzipped or not.")
    barcodes, features = (_columns_of(file) for file in lists)
    reading.files.extend(lists)
    matrix = matrix_market.read_matrix(path)
    if len(features) == 1:
        return by_feature_type(matrix, barcodes[0], features[0], [name] * len(features[0]), path.name, reading)
    if features[1][0].isdigit() and len(features) == 3:  # The chromosome, start and end of each peak.
        peaks = ["{}:{}-{}".format(*peak) for peak in zip(*features, strict=True)]
        return by_feature_type(matrix, barcodes[0], peaks, ["Peaks"] * len(peaks), path.name, reading)
    return by_feature_type(matrix, barcodes[0], features[1], features[2] if features[2:] else None, path.name, reading)


def _columns_of(path: Path) -> list[tuple[str, ...]]:
    rows = [line.split("\t") for line in limits.read_bytes(path).decode("utf-8-sig").splitlines() if line.strip()]
    if len({len(row) for row in rows}) != 1:
        raise InputError(f"{path.name} must have one line for each of its entries, all with the same number of tabs.")
    return list(zip(*rows, strict=True))


def by_feature_type(
    matrix: Matrix,
    barcodes: Sequence[str],
    features: Sequence[str],
    feature_types: Sequence[str] | None,
    origin: str,
    reading: Reading,
) -> list[NamedArray]:
    """A sparse matrix of cells by features for each type. The file has a row a feature, unless that does not fit."""
    if matrix.shape == (len(features), len(barcodes)):
        matrix = matrix.T
    if matrix.shape != (len(barcodes), len(features)) or len(feature_types or features) != len(features):
        raise InputError(
            f"The matrix of {origin} is {matrix.shape[0]} by {matrix.shape[-1]}, but its lists name {len(features)}"
            f" features and {len(barcodes)} barcodes. Use the lists that were written with it."
        )
    by_row = scipy.sparse.csr_array(matrix, dtype="float32")
    codes, types = pd.factorize(pd.Series(feature_types or [DEFAULT_TYPE] * len(features)))
    limits.check(origin, len(types), limits.MAX_VIEWS, "feature types")
    arrays = []
    for code, feature_type in enumerate(types):
        columns = np.flatnonzero(codes == code)
        values = by_row if len(types) == 1 else by_row[:, columns]
        names = [features[column] for column in columns.tolist()]
        arrays.append(labelled_matrix(feature_type, values, barcodes, names, origin, reading))
    return arrays

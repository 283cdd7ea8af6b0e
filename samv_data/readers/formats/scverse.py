"""AnnData and MuData, from files or memory. Each modality is a matrix with ids, and `obs` describes the samples."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
import scipy.sparse

from samv_data import annotated
from samv_data.errors import InputError
from samv_data.joining import unique_ids
from samv_data.readers import limits
from samv_data.readers.formats import Entry
from samv_data.readers.formats.hdf5 import checked_datasets
from samv_data.readers.named_array import labelled_matrix
from samv_data.readers.reading import Reading
from samv_data.readers.tables.typed import pandas_table


def read(path: Path, name: str, reading: Reading) -> list[Entry]:
    try:
        import anndata
    except ImportError:
        raise InputError(f"To read {path.name}, install anndata: pip install 'samv-keras[omics]'") from None
    with h5py.File(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about older encodings, which are read all the same.
        checked_datasets(file, path)
        if key := file.visititems_links(lambda key, link: key if isinstance(link, h5py.ExternalLink) else None):
            raise InputError(f"{key!r} in {path.name} keeps its values in another file. Save a copy that holds them.")
        is_early_version = isinstance(file.get("obs"), h5py.Dataset)  # Before 0.7, only the whole file can be read.
        data = anndata.read_h5ad(path) if is_early_version else _stored(file, path)
        return entries_of(data, name, path.name, reading)


def entries_of(data: annotated.Annotated, file_name: str, origin: str, reading: Reading) -> list[Entry]:
    """Each modality's X and `obs`. A layer or an entry of `obsm` is read only if something names it."""
    entries: list[Entry] = []
    for modality_name, modality in annotated.modalities(data).items():
        if (values := modality.X) is not None:
            name = modality_name or annotated.MAIN_MATRIX
            entries.append(_matrix(name, values, modality.obs.index, modality.var.index, origin, reading))
        entries += _named_members(modality, modality_name, file_name, origin, reading)
    if annotated.is_multimodal(data):
        entries += _named_members(data, "", file_name, origin, reading)
    for prefix, holder in {"": data, **annotated.modalities(data)}.items():
        if len(holder.obs.columns):
            name = f"{prefix}/obs".lstrip("/")
            table = pandas_table(holder.obs, name, f"{name} of {origin}", reading)
            table.ids = unique_ids(table.origin, holder.obs.index.astype(str))
            table.is_metadata = True
            entries.append(table)
    return entries


def _named_members(
    data: annotated.Annotated, prefix: str, file_name: str, origin: str, reading: Reading
) -> Iterator[Entry]:
    unread = []
    for slot in ("layers", "obsm"):
        members = getattr(data, slot, None) or {}
        # MuData keeps a mask of each modality's samples in obsm.
        for key in [key for key in members if isinstance(key, str) and key not in annotated.modalities(data)]:
            name = f"{prefix}/{key}".lstrip("/")
            if reading.wants_member(name, f"{file_name}/{name}"):
                values = members[key]
                columns = data.var.index if slot == "layers" else getattr(values, "columns", None)
                yield _matrix(name, values, data.obs.index, columns, origin, reading)
            else:
                unread.append(name)
    reading.unread_members += unread


def _matrix(name: str, values: Any, ids: pd.Index, columns: pd.Index | None, origin: str, reading: Reading) -> Entry:
    return labelled_matrix(name, annotated.in_memory(values), ids, columns, origin, reading)


class _Elements(Mapping[str, Any]):
    """The members of an HDF5 group, each decoded by anndata when it is asked for."""

    def __init__(self, group: Mapping[str, h5py.HLObject], path: Path) -> None:
        self._group = group
        self._path = path

    def __iter__(self) -> Iterator[str]:
        return iter(self._group)

    def __len__(self) -> int:
        return len(self._group)

    def __getitem__(self, key: str) -> Any:
        from anndata.io import read_elem

        node = self._group[key]
        if "shape" in node.attrs:
            limits.check_shape(f"{node.name!r} in {self._path.name}", node.attrs["shape"], entries=0)
        element = read_elem(node)
        if scipy.sparse.issparse(element):
            element.check_format()  # SciPy would otherwise follow a wrong index out of its arrays.
        return element


@dataclass
class _Stored:
    """A stand-in for the object in a file. anndata's own reader would load every layer, graph and image."""

    obs: pd.DataFrame
    var: pd.DataFrame
    X: Any
    layers: _Elements
    obsm: _Elements
    mod: "dict[str, _Stored] | None"


def _stored(group: h5py.Group, path: Path, is_top: bool = True) -> _Stored:
    if "obs" not in group:
        raise InputError(f"{path.name} is no AnnData or MuData file: {group.name!r} has no 'obs'.")
    elements = _Elements(group, path)
    modalities = None
    if is_top and "mod" in group:
        limits.check(path.name, len(group["mod"]), limits.MAX_VIEWS, "modalities")
        names = dict.fromkeys([*group["mod"].attrs.get("mod-order", ()), *group["mod"]])
        modalities = {name: _stored(group["mod"][name], path, is_top=False) for name in names if name in group["mod"]}
    layers, obsm = (_Elements(group.get(slot, {}), path) for slot in ("layers", "obsm"))
    if modalities is not None:
        return _Stored(elements["obs"], pd.DataFrame(), None, layers, obsm, modalities)
    return _Stored(elements["obs"], elements["var"], elements["X"] if "X" in group else None, layers, obsm, None)

"""What every entry of READERS must do. A new format needs a writer in WRITERS."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from samv_data import InputError, load_views
from samv_data.readers.formats import READERS

VALUES = np.random.default_rng(0).normal(size=(12, 3)).round(3)
FRAME = pd.DataFrame(VALUES, columns=["height", "weight", "age"])


def write_hdf5(file):
    with h5py.File(file, "w") as hdf5:
        hdf5["body"] = VALUES


def write_anndata(file):
    with h5py.File(file, "w") as hdf5:
        anndata = pytest.importorskip("anndata")
        with pd.option_context("future.infer_string", False):
            anndata.io.write_elem(hdf5, "/", anndata.AnnData(VALUES))


def write_arff(file):
    lines = ["@relation body", *(f"@attribute {name} numeric" for name in FRAME), "@data"]
    file.write(("\n".join(lines) + "\n" + FRAME.to_csv(index=False, header=False)).encode())


# For each reader's module, a function that writes VALUES to an open file as the view "body".
WRITERS = {
    "mat": lambda file: scipy.io.savemat(file, {"body": VALUES}),
    "npy": lambda file: np.save(file, VALUES),
    "npz": lambda file: np.savez(file, body=VALUES),
    "matrix_market": lambda file: scipy.io.mmwrite(file, scipy.sparse.coo_array(VALUES)),
    "hdf5": write_hdf5,
    "parquet": lambda file: FRAME.to_parquet(file),
    "excel": lambda file: FRAME.to_excel(file, sheet_name="body", index=False, engine="xlsxwriter"),
    "scverse": write_anndata,
    "feather": lambda file: FRAME.to_feather(file),
    "stata": lambda file: FRAME.to_stata(file, write_index=False),
    "arff": write_arff,
    "text": lambda file: FRAME.to_csv(file, index=False),
}


@pytest.mark.parametrize("suffix", READERS)
def test_a_format_reads_back_what_was_written(suffix, tmp_path):
    path = tmp_path / f"body{suffix}"
    with path.open("w+b") as file:
        WRITERS[READERS[suffix].module](file)
    data = load_views(path, samples="rows")
    assert list(data.views) == ["X" if READERS[suffix].module == "scverse" else "body"]
    (view,) = data.views.values()
    np.testing.assert_allclose(view.toarray() if scipy.sparse.issparse(view) else view, VALUES, rtol=1e-6)
    assert data.source.files == [path]


@pytest.mark.parametrize("suffix", [*READERS, ".csv.gz"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4\0 and then anything at all" * 9], ids=["empty", "damaged"])
def test_an_empty_or_damaged_file_is_named(suffix, content, tmp_path):
    path = tmp_path / f"body{suffix}"
    path.write_bytes(content)
    with pytest.raises(InputError, match=path.name):
        load_views(path)

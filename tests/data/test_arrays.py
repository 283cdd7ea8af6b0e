"""MAT, HDF5 and NumPy files: what is ambiguous, unsafe or too large."""

import gzip
import io
import pickle
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter

from samv_data import InputError, load_views
from tests.data.files import cell

RANDOM = np.random.default_rng(0)
A = RANDOM.random((12, 3))
B = RANDOM.random((12, 5))
SQUARE = RANDOM.random((12, 12))
Y = np.arange(12) % 3
MASK = np.c_[Y > 0, Y < 3] * 1.0


@pytest.fixture
def read(tmp_path):
    def read(variables, **options):
        scipy.io.savemat(tmp_path / "d.mat", variables)
        return load_views(tmp_path / "d.mat", **options)

    return read


@pytest.mark.parametrize(
    ("variables", "option", "value", "first_view"),
    [
        ({"X": cell([A, B]), "p": Y, "q": Y // 2}, "label", "p", A),
        ({"X": cell([SQUARE, SQUARE * 2]), "y": Y}, "samples", "columns", SQUARE.T),
        ({"X": cell([SQUARE, A, B.T]), "y": Y}, "samples", {"view1": "rows"}, SQUARE),
        ({"X": cell([A, A * 2])}, "samples", "rows", A),
        ({"raw": cell([A, B]), "scaled": cell([A * 2, B]), "y": Y}, "views", "scaled", A * 2),
        ({"X": cell([A, B]), "mask": np.c_[Y > 0, Y == 0], "y": Y}, "mask", "~mask", np.where(Y[:, None], np.nan, A)),
    ],
)
def test_two_plausible_readings_name_the_option_that_decides(read, variables, option, value, first_view):
    with pytest.raises(InputError, match=f"--{option} "):
        read(variables)
    np.testing.assert_allclose(read(variables, **{option: value}).views["view1"], first_view, rtol=1e-6)


def test_the_other_views_orient_a_square_view(read):
    np.testing.assert_allclose(read({"X": cell([SQUARE, A.T]), "y": Y}).views["view1"], SQUARE.T, rtol=1e-6)
    assert len(read({"X": cell([SQUARE + SQUARE.T] * 2), "y": Y}).views) == 2


def test_one_column_views_and_narrow_binary_views_are_views(read):
    data = read({"X": cell([A, Y[::-1, None] * 1.0]), "y": Y})
    assert [view.shape for view in data.views.values()] == [(12, 3), (12, 1)]
    data = read({"a": A, "b": B, "flags": MASK, "size": A[:, 0], "y": Y})
    assert (list(data.views), data.present.all()) == (["a", "b", "flags", "size"], True)
    assert read({"a": A, "b": B, "flags": MASK, "y": Y}, mask="flags").present.sum() == 20


def test_sequences_keep_their_shape(read):
    steps = RANDOM.random((12, 7, 2))
    data = read({"acc": steps, "gyro": np.moveaxis(steps, 0, -1), "y": Y})
    for view in data.views.values():
        np.testing.assert_allclose(view, steps, rtol=1e-6)
    assert data.describe()["views"]["acc"]["steps"] == 7


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": cell([A, B[:11]]), "y": Y}, r"12 samples, but 'X\{2\}' is 11 by 5"),
        ({"x1": A, "x2": B[:11], "y": Y}, "'x2' is 11 by 5"),
        ({"genes": A, "proteins": B[:11], "y": Y}, "'proteins' is 11 by 5"),
        ({"X": cell([A, B]), "y": Y[:11]}, "11 samples"),
        ({"X": cell([A, np.where(B > 0.9, np.inf, B)]), "y": Y}, "View 'view2' holds an infinite value"),
        ({"y": Y, "k": 3}, "no view"),
        ({"k": 3}, "holds no array"),
    ],
)
def test_a_file_that_makes_no_data_is_named(read, variables, message):
    with pytest.raises(InputError, match=message):
        read(variables)


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    np.savez(tmp_path / "d.npz", a=A, b=B, y=Y, extra=np.array([{}], object))
    monkeypatch.setattr(pickle, "load", pytest.fail)
    with pytest.raises(InputError, match=r"'extra' in d.npz holds pickled.*--variables"):
        load_views(tmp_path)
    assert len(load_views(tmp_path, variables=["a", "b", "y"])) == 12


def test_a_sparse_matrix_with_a_wrong_index_is_refused(tmp_path):
    np.savez(tmp_path / "d.npz", data=[1.0], indices=[99], indptr=[0, 1, 1], shape=[2, 3])
    with pytest.raises(InputError, match="indices must be"):
        load_views(tmp_path)


def huge_hdf5(folder):
    with h5py.File(folder / "d.h5", "w") as file:
        file.create_dataset("x", (10**6, 10**6), "f4", chunks=(10, 10))


def deep_hdf5(folder):
    with h5py.File(folder / "d.h5", "w") as file:
        file["/".join("a" * 30)] = A


def huge_npz(folder):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(folder / "d.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())


def huge_mtx(folder):
    (folder / "d.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2000000000 5 1\n1 1 1\n")


def huge_mat(folder):
    scipy.io.savemat(folder / "d.mat", {"X": cell([scipy.sparse.csc_array((2 * 10**9, 2))] * 2)})


def far_cell(folder):
    with xlsxwriter.Workbook(folder / "d.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)


def gzip_bomb(folder):
    (folder / "d.csv.gz").write_bytes(gzip.compress(b"0" * 2**24) * 100)


def many_views(folder):
    np.savez(folder / "d.npz", y=Y, **{f"x{number}": A for number in range(300)})


def wide_text(folder):
    (folder / "d.csv").write_text("0," * 2_000_000)


@pytest.mark.parametrize(
    "write",
    [
        huge_hdf5,
        deep_hdf5,
        huge_npz,
        huge_mtx,
        huge_mat,
        many_views,
        wide_text,
        *(pytest.param(write, marks=pytest.mark.slow) for write in (far_cell, gzip_bomb)),
    ],
)
def test_a_file_past_a_limit_is_refused(write, tmp_path):
    write(tmp_path)
    with pytest.raises(InputError, match="past the limit"):
        load_views(tmp_path)

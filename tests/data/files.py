"""Random multi-view data, and writers that save it in each layout without the product's help."""

from dataclasses import dataclass

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse


@dataclass
class Truth:
    views: dict
    labels: np.ndarray
    ids: list
    random: np.random.Generator

    def frames(self):
        """With ids and column names, and no row where a view is absent."""
        return {
            name: pd.DataFrame(view, self.ids, [f"{name}_{index}" for index in range(view.shape[1])]).dropna(how="all")
            for name, view in self.views.items()
        }

    def shuffled(self, table):
        return table.iloc[self.random.permutation(len(table))]

    def label_table(self):
        return self.shuffled(pd.DataFrame({"label": self.labels}, self.ids))

    def stored(self, sparse=False):
        """Each view either way round, and some of them sparse."""
        oriented = [view.T if self.random.random() < 0.5 else view for view in self.views.values()]
        return [scipy.sparse.csc_array(view) if sparse and self.random.random() < 0.5 else view for view in oriented]

    @property
    def codes(self):
        return np.unique(self.labels, return_inverse=True)[1]

    @property
    def present(self):
        return np.stack([~np.isnan(view).all(axis=1) for view in self.views.values()], axis=1)


def make_truth(seed, absent=True):
    random = np.random.default_rng(seed)
    rows = int(random.integers(41, 60))
    views = {}
    surely_present_view = random.integers(2, size=rows)
    for index, name in enumerate(["blood", "gut", "rna", "urine"][: random.integers(2, 5)]):
        shape = (rows, random.choice([2, 3, 7, 20, 70]))
        kinds = [random.normal(0, 50, shape).round(2), random.poisson(2, shape), random.random(shape).round(4)]
        views[name] = kinds[seed % 3].astype("float64")
        views[name][(random.random(rows) < 0.2 * absent) & (surely_present_view != index)] = np.nan
    labels = random.permutation(np.array(["ill", "très bien", "well"])[np.arange(rows) % 3])
    ids = [f"{number:03}" if seed % 2 else f"S-{number}" for number in random.permutation(500)[:rows]]
    return Truth(views, labels, ids, random)


def cell(members):
    """A MATLAB cell array, for `scipy.io.savemat`."""
    array = np.empty((1, len(members)), object)
    array[0] = [None] * len(members)
    for index, member in enumerate(members):
        array[0, index] = member
    return array


def save_v73(path, variables):
    """MATLAB's HDF5 layout: column-major arrays, and cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if isinstance(value, list):
                members = [
                    file.create_dataset(f"#refs#/{name}{index}", data=member.T) for index, member in enumerate(value)
                ]
                for member in members:
                    member.attrs["MATLAB_class"] = np.bytes_("double")
                value = np.array([[member.ref for member in members]], h5py.ref_dtype)
            file[name] = value.T
            file[name].attrs["MATLAB_class"] = np.bytes_("cell" if value.dtype == object else "double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def mat_cell(truth, folder):
    scipy.io.savemat(folder / "d.mat", {"fea": cell(truth.stored(sparse=True)), "odd_name": truth.codes + 1.0})


def mat_named_with_text_labels(truth, folder):
    variables = dict(zip(truth.views, truth.stored(sparse=True), strict=True))
    scipy.io.savemat(folder / "d.mat", {**variables, "kind": cell([str(label) for label in truth.labels]), "k": 3})


def mat_struct_with_character_labels(truth, folder):
    labels = np.array(["ill", "so-so", "well"])[truth.codes]
    scipy.io.savemat(folder / "d.mat", {"study": {**dict(zip(truth.views, truth.stored(), strict=True)), "dx": labels}})


def mat_numbered_one_hot(truth, folder):
    variables = {f"V{9 + index}": view for index, view in enumerate(truth.stored())}
    scipy.io.savemat(folder / "d.mat", {**variables, "T": np.eye(3)[truth.codes].T})


def mat_mask(truth, folder):
    mask = truth.present if truth.random.random() < 0.5 else ~truth.present.T
    views = cell([np.nan_to_num(view) for view in truth.stored()])
    scipy.io.savemat(folder / "d.mat", {"X": views, "W": mask.astype(float), "Y": cell([truth.codes] * 2)})


def mat_v73(truth, folder):
    save_v73(folder / "d.mat", {"X": truth.stored(), "gnd": truth.codes[:, None] + 1.0})


def hdf5_groups(truth, folder):
    with h5py.File(folder / "d.h5", "w") as file:
        for name, view in zip(truth.views, truth.stored(), strict=True):
            file[f"views/{name}/data"] = view
        file["meta/diagnosis"], file["meta/samples"] = truth.labels.tolist(), truth.ids


def hdf5_sparse_with_own_ids(truth, folder):
    with h5py.File(folder / "d.hdf5", "w") as file:
        for name, frame in truth.frames().items():
            frame = truth.shuffled(frame)
            matrix = scipy.sparse.csr_array(frame.to_numpy())
            file[f"{name}/X/data"], file[f"{name}/X/indices"] = matrix.data, matrix.indices
            file[f"{name}/X/indptr"], file[f"{name}/X"].attrs["shape"] = matrix.indptr, matrix.shape
            file[f"{name}/ids"], file[f"{name}/features"] = frame.index.tolist(), frame.columns.tolist()
        file["labels"], file["ids"] = truth.labels.tolist(), truth.ids


def npz_with_mask(truth, folder):
    views = {name: np.nan_to_num(view, nan=5) for name, view in truth.views.items()}
    np.savez_compressed(folder / "d.npz", **views, y=truth.labels, mask=truth.present)


def npz_parts(truth, folder):
    arrays = {**truth.views, "y": truth.codes}
    parts = {"train": slice(30), "test": slice(30, None)}
    np.savez(
        folder / "d.npz", **{f"{name}_{part}": x[rows] for name, x in arrays.items() for part, rows in parts.items()}
    )


def npy_and_mtx_files(truth, folder):
    for name, view in zip(truth.views, truth.stored(sparse=True), strict=True):
        if scipy.sparse.issparse(view):
            scipy.io.mmwrite(folder / f"{name}.mtx", view)
        else:
            np.save(folder / f"{name}.npy", view)
    (folder / "classes.txt").write_text("\n".join(truth.labels), encoding="utf-8")


def bare_text(truth, folder):
    for name, view in zip(truth.views, truth.stored(), strict=True):
        suffix, delimiter = [("txt", "   "), ("csv.gz", ","), ("tsv", "\t")][truth.random.integers(3)]
        np.savetxt(folder / f"{name}.{suffix}", view, delimiter=delimiter)
    np.savetxt(folder / "y.txt", truth.codes, "%d")


def pandas_defaults_without_ids(truth, folder):
    for name, view in truth.views.items():
        pd.DataFrame(view).add_prefix("f").to_csv(folder / f"{name}.csv", index=False)
    pd.Series(truth.codes).to_csv(folder / "labels.csv", index=False)


def mogonet(truth, folder):
    for part, rows in {"tr": slice(30), "te": slice(30, None)}.items():
        np.savetxt(folder / f"labels_{part}.csv", truth.codes[rows])
        for number, (name, view) in enumerate(truth.views.items(), 1):
            np.savetxt(folder / f"{number}_{part}.csv", view[rows], delimiter=",")
            (folder / f"{number}_featname.csv").write_text("\n".join(truth.frames()[name].columns))


def csv_with_ids(truth, folder):
    for name, frame in truth.frames().items():
        truth.shuffled(frame).to_csv(folder / f"{name}.csv", index_label=truth.random.choice(["", "sample_id", "Code"]))
    truth.label_table().to_csv(folder / "labels.csv", index_label="Code")


def features_as_rows(truth, folder):
    for index, (name, frame) in enumerate(truth.frames().items()):
        frame = truth.shuffled(frame)
        (frame if index == 1 else frame.T).to_csv(
            folder / f"{name}.tsv", sep="\t", index_label="id" if index else "gene"
        )
    truth.label_table().to_csv(folder / "clinical.csv")


def r_write_table(truth, folder):
    for name, frame in {**truth.frames(), "labels": truth.label_table()}.items():
        frame.to_csv(folder / f"{name}.txt", sep=" ", index_label=False, quoting=2)


def parquet(truth, folder):
    for name, frame in {**truth.frames(), "labels": truth.label_table()}.items():
        truth.shuffled(frame).to_parquet(folder / f"{name}.parquet")


def workbook(truth, folder):
    with pd.ExcelWriter(folder / "d.xlsx", engine="xlsxwriter") as writer:
        for name, frame in {**truth.frames(), "labels": truth.label_table()}.items():
            truth.shuffled(frame).to_excel(writer, sheet_name=name, index_label="Sample", startrow=2, startcol=1)
            writer.sheets[name].write(0, 1, "Measured in 2024")


def wide_table(truth, folder):
    table = pd.concat([truth.label_table().rename(columns={"label": "diagnosis"}), *truth.frames().values()], axis=1)
    table.to_csv(folder / "all.csv", index_label="id")


BY_POSITION = [
    mat_cell,
    mat_named_with_text_labels,
    mat_struct_with_character_labels,
    mat_numbered_one_hot,
    mat_mask,
    mat_v73,
    hdf5_groups,
    npz_with_mask,
    npz_parts,
    npy_and_mtx_files,
    bare_text,
    pandas_defaults_without_ids,
    mogonet,
]
BY_ID = [hdf5_sparse_with_own_ids, csv_with_ids, features_as_rows, r_write_table, parquet, workbook, wide_table]

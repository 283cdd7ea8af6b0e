"""A made-up study, and writers that save it as other tools would, without the product's help."""

import gzip
import io

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

RANDOM = np.random.default_rng(0)
PATIENTS = [f"AB-{number:02}-P{number}" for number in range(6)]
SAMPLES = [f"{patient}-0{number}" for patient in PATIENTS for number in (1, 2)]
LABELS = ["ill"] * 4 + ["well"] * 8  # A patient's two samples have the same one.
GENES = ["MT-A", "MT-B", "MT-C", "RP-X", "RP-Y", "ZED", "QUX"]  # Their prefixes are no views.
RNA = pd.DataFrame(RANDOM.poisson(2, (12, 7)) * 1.5, SAMPLES, GENES)
PROTEIN = pd.DataFrame(RANDOM.normal(size=(12, 3)).round(3), SAMPLES, ["QUX", "CD4", "CD8"])


def tsv(frame, index_label=None):
    return frame.to_csv(sep="\t", index=index_label is not None, index_label=index_label)


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder


def labels(ids=SAMPLES):
    return {"labels.csv": pd.DataFrame({"sample": ids, "label": LABELS[: len(ids)]})[::-1].to_csv(index=False)}


def by_gene(corner, frame=RNA, ids=SAMPLES, before=None, after=None):
    """The table with a row for each gene, and with columns of annotation on either side."""
    columns = [pd.DataFrame(before, frame.columns), frame.set_axis(ids).T, pd.DataFrame(after, frame.columns)]
    return tsv(pd.concat(columns, axis=1), corner)


def clinical(frame):
    comments = [[name.title() for name in frame], ["About it"] * frame.shape[1], ["STRING"] * frame.shape[1]]
    return "".join("#" + "\t".join(line) + "\n" for line in [*comments, ["1"] * frame.shape[1]]) + tsv(frame)


def cbioportal(folder):
    patients = pd.DataFrame({"PATIENT_ID": PATIENTS, "STATUS": LABELS[::2], "AGE": [50, "[Not Available]", 7, 8, 9, 1]})
    samples = pd.DataFrame({"PATIENT_ID": np.repeat(PATIENTS, 2), "SAMPLE_ID": [f"s{row}" for row in range(12)]})
    ids = samples["SAMPLE_ID"]
    files = {
        "data_clinical_patient.txt": clinical(patients),
        "data_clinical_sample.txt": clinical(samples),
        "data_rna.txt": by_gene("Hugo_Symbol", ids=ids, before={"Entrez_Gene_Id": range(7)}),
        "data_protein.txt": by_gene("Composite.Element.REF", PROTEIN, ids),
        "data_mutations.txt": "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\nZED\tSilent\ts1\n",
        "meta_study.txt": "type_of_cancer: none\nname: A study, made up\n",
        "data_cancer_type.txt": "abc\tMade-up cancer\tRed\ttissue\n",
    }
    return write(folder, files)


def geo(folder):
    first = [f"disease state: {label}" for label in LABELS]
    second = [f"age: {20 + row}" for row in range(12)]
    first[3], second[3] = second[3], first[3]  # Samples need not list their keys in one order.
    lines = [["!Sample_title", *(f"title {row}" for row in range(12))]]
    lines += [["!Sample_characteristics_ch1", *cells] for cells in (first, second)]
    text = '!Series_summary\t"A 5" screen, and more"\n' * 40 + "\n"
    text += "".join(line[0] + "".join(f'\t"{cell}"' for cell in line[1:]) + "\n" for line in lines)
    text += f"!series_matrix_table_begin\n{by_gene('ID_REF')}!series_matrix_table_end\n"
    return write(folder, {"rna.txt.gz": text})


def feature_counts(folder):
    details = {"Chr": ["1;1;1", *"234567"], "Start": ["5;9;20", *range(6)], "Strand": "+", "Length": range(90, 97)}
    paths = [f"/runs/{row}/{sample}.sorted.bam" for row, sample in enumerate(SAMPLES)]
    text = '# Program:featureCounts; Command:"featureCounts" "-o" "a,b"\n' + by_gene(
        "Geneid", ids=paths, before=details
    )
    return write(folder, {"rna.txt": text, **labels()})


def gct(folder):
    return write(folder, {"rna.gct": "#1.2\n7\t12\n" + by_gene("Name", before={"Description": "na"}), **labels()})


def metaphlan(folder):
    text = "#mpa_v31\n" + by_gene("clade_name", before={"NCBI_tax_id": [2, "2|12", 5, 7, 8, 9, 3]})
    return write(folder, {"rna.txt": text, **labels()})


def qiime(folder):
    table = "# Constructed from biom file\n" + by_gene("#OTU ID", after={"taxonomy": "k__A; p__B; c__C"})
    header, *rows = tsv(pd.DataFrame({"#SampleID": SAMPLES, "state": LABELS})).splitlines(keepends=True)
    return write(folder, {"rna.tsv": table, "map.tsv": "".join([header, "#q2:types\tcategorical\n", *rows])})


def mangled_by_r(folder):
    return write(folder, {"rna.tsv": by_gene(""), **labels([each.lower().replace("-", ".") for each in SAMPLES])})


def labels_by_patient(folder):
    patients = pd.DataFrame({"patient": PATIENTS, "dx": LABELS[::2]}).to_csv(index=False)
    return write(folder, {"rna.tsv": by_gene("gene"), "clinic.csv": patients})


def odd_annotation(folder):
    return write(folder, {"rna.tsv": by_gene("x", before={"Score": range(7)}, after={"mean": 0.5}), **labels()})


def long_table(folder):
    frames = {"rna": RNA, "protein": PROTEIN}
    long = (
        pd.concat(frames, axis=1, names=["view", "feature"]).rename_axis("sample").stack(["view", "feature"]).dropna()
    )
    table = long.rename("value").reset_index()
    table["label"] = table["sample"].map(dict(zip(SAMPLES, LABELS, strict=True)))
    return write(folder, {"long.csv": table.to_csv(index=False)})


def _tenx_parts():
    matrix = scipy.sparse.csc_array(pd.concat([RNA, PROTEIN], axis=1).to_numpy().T)
    return matrix, [*RNA, *PROTEIN], ["rna"] * 7 + ["protein"] * 3


def tenx_folder(folder):
    matrix, names, types = _tenx_parts()
    content = io.BytesIO()
    scipy.io.mmwrite(content, matrix)
    features = "".join(f"G{row}\t{name}\t{types[row]}\n" for row, name in enumerate(names))
    files = {
        "matrix.mtx.gz": content.getvalue().decode(),
        "features.tsv.gz": features,
        "barcodes.tsv": "\n".join(SAMPLES),
    }
    return write(folder, {f"GSM1_{name}": text for name, text in files.items()} | labels())


def tenx_hdf5(folder):
    matrix, names, types = _tenx_parts()
    with h5py.File(folder / "cells.h5", "w") as file:
        for part in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{part}"] = getattr(matrix, part)
        for key, texts in {"barcodes": SAMPLES, "features/name": names, "features/feature_type": types}.items():
            file[f"matrix/{key}"] = np.array(texts, "S")
    return write(folder, labels())


def mudata_object():
    """Its proteins lack the first cell, and are in another order."""
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    with pd.option_context("future.infer_string", False), mudata.set_options(pull_on_update=False):
        rna, protein = (
            anndata.AnnData(values, pd.DataFrame(index=list(frame.index)), pd.DataFrame(index=list(frame)))
            for frame, values in [(RNA, scipy.sparse.csr_matrix(RNA)), (PROTEIN[:0:-1], PROTEIN[:0:-1].to_numpy())]
        )
        rna.layers["counts"], rna.obsm["X_pca"] = rna.X * 2, RNA.to_numpy()[:, :2]
        data = mudata.MuData({"rna": rna, "protein": protein})
        data.obs["kind"] = pd.Series(LABELS, SAMPLES).astype("category")
        data.obs["donor"] = pd.Series(np.repeat(PATIENTS, 2), SAMPLES).astype("category")
    return data


def h5mu(folder):
    data = mudata_object()
    with pd.option_context("future.infer_string", False):
        data.write(folder / "cells.h5mu")
    return folder


def feather(folder):
    RNA.to_feather(folder / "rna.feather")
    return write(folder, labels())


def stata(folder):
    frame = pd.DataFrame({"sample": SAMPLES, "label": pd.Categorical(LABELS)})
    frame.to_stata(folder / "labels.dta", write_index=False)
    return write(folder, {"rna.tsv": tsv(RNA, "sample"), "protein.tsv": tsv(PROTEIN, "sample")})


def arff(folder):
    lines = [
        "% A comment",
        "@relation labels",
        f"@attribute sample {{{','.join(SAMPLES)}}}",
        "@attribute class {ill,well}",
    ]
    rows = [f"{sample},{label}" for sample, label in zip(SAMPLES, LABELS, strict=True)]
    return write(folder, {"labels.arff": "\n".join([*lines, "@data", *rows]), "rna.tsv": by_gene("gene")})


# Each of these gives the view "rna", and the labels.
WRITERS = [
    *(geo, feature_counts, gct, metaphlan, qiime, mangled_by_r, labels_by_patient, odd_annotation, long_table),
    *(tenx_folder, tenx_hdf5, h5mu, stata, arff),
]

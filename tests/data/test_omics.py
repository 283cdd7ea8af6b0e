"""The files of other tools: tables of features by samples, long tables, 10x Genomics, AnnData and MuData."""

import sys

import h5py
import numpy as np
import pandas as pd
import pytest

from samv_data import InputError, MultiViewData, load_views
from samv_data.dataset import schema_of, stored_views
from samv_data.readers import limits
from tests.data import omics
from tests.data.omics import GENES, LABELS, PATIENTS, PROTEIN, RNA, SAMPLES, by_gene, labels, tsv, write

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:var_names are not unique")


def frame_of(data, name):
    view = stored_views(data)[name]
    return pd.DataFrame(view.dense(), list(data.ids), view.columns and list(view.columns), dtype=float)


def assert_holds(data, name, expected):
    pd.testing.assert_frame_equal(frame_of(data, name).loc[expected.index], expected, rtol=1e-6)


def labels_of(data, ids=SAMPLES):
    return pd.Series(data.classes[data.y], data.ids)[ids].tolist()


@pytest.mark.parametrize("writer", omics.WRITERS)
def test_a_tools_files_give_the_study(writer, tmp_path):
    data = load_views(writer(tmp_path))
    assert sorted(data.ids) == SAMPLES and set(data.views) <= {"rna", "protein"}
    assert_holds(data, "rna", RNA)
    assert labels_of(data) == LABELS
    if "protein" in data.views:
        assert_holds(data, "protein", PROTEIN[1:])
    assert stored_views(data)["rna"].sparse == (writer in (omics.tenx_folder, omics.tenx_hdf5, omics.h5mu))


def test_a_study_folder_reaches_its_samples_through_their_patients(tmp_path):
    with pytest.warns(UserWarning, match=r"data_mutations.txt, MAF.*crosstab"):
        data = load_views(omics.cbioportal(tmp_path), label="STATUS")
    ids = [f"s{row}" for row in range(12)]
    assert list(data.views) == ["data_clinical_patient", "data_protein", "data_rna"]
    assert_holds(data, "data_rna", RNA.set_axis(ids))
    assert (labels_of(data, ids), data.groups.tolist()) == (LABELS, np.repeat(PATIENTS, 2).tolist())
    np.testing.assert_array_equal(data.views["data_clinical_patient"]["AGE"][:5], [50, 50, np.nan, np.nan, 7])


def test_a_map_picks_columns_from_several_tables(tmp_path):
    views = {"rna": "data_rna", "mixed": ["AGE", "CD*", "data_rna:ZED"]}
    data = load_views(omics.cbioportal(tmp_path), label="STATUS", views=views)
    assert (list(data.views), list(data.views["rna"])) == (["rna", "mixed"], GENES)
    expected = {"AGE": 7, **PROTEIN.iloc[4, 1:], "ZED": RNA["ZED"].iloc[4]}
    assert frame_of(data, "mixed").loc["s4"].to_dict() == pytest.approx(expected)
    with pytest.raises(InputError, match=r"Each of .* has 'QUX'. Name one"):
        load_views(tmp_path, label="STATUS", views={"a": "QUX"})


def test_patients_by_prefix_become_the_groups(tmp_path):
    assert load_views(omics.labels_by_patient(tmp_path)).groups.tolist() == np.repeat(PATIENTS, 2).tolist()
    assert load_views(tmp_path, group="none").groups is None
    for name, frame in {"rna": RNA, "protein": PROTEIN}.items():  # Each assay has barcodes of its own.
        write(tmp_path, {f"{name}.tsv": by_gene("gene", frame, [f"{sample}-{name}" for sample in SAMPLES])})
    with pytest.raises(InputError, match="match no other view's"):
        load_views(tmp_path)


def test_a_sample_with_no_label_is_no_annotation_and_repeated_genes_stay_apart(tmp_path):
    frame = RNA.set_axis([*"AAABBBC"], axis=1)
    data = load_views(write(tmp_path, {"rna.tsv": by_gene("", frame, after={"Length": 5}), **labels(SAMPLES[:-2])}))
    assert data.ids.tolist() == SAMPLES and (data.y[-2:] == -1).all()
    assert list(data.views["rna"]) == ["A", "A#2", "A#3", "B", "B#2", "B#3", "C"]


def test_several_measurements_of_a_sample_are_a_question_and_a_map_picks_them(tmp_path):
    blocks = [RNA.T.add_prefix("Peptides "), (RNA * 2).T.add_prefix("LFQ intensity ")]
    write(tmp_path, {"groups.txt": tsv(pd.concat(blocks, axis=1).assign(id=range(7)), "Protein IDs"), **labels()})
    with pytest.raises(InputError, match=r"--views 'values=LFQ intensity \*'"):
        load_views(tmp_path)
    data = load_views(tmp_path, views={"lfq": "LFQ intensity *", "count": "Peptides *"})
    assert_holds(data, "lfq", RNA * 2)
    assert_holds(data, "count", RNA)
    assert_holds(load_views(tmp_path, ignore="Peptides *"), "groups", RNA * 2)


@pytest.mark.parametrize("ids", [[f"GSM{row}" for row in range(12)], [f"w{row}" for row in range(12)]])
def test_a_lone_table_that_may_be_turned_is_a_question(ids, tmp_path):
    write(tmp_path, {"rna.tsv": by_gene("", ids=ids)})
    with pytest.raises(InputError, match="--samples columns or --samples rows"):
        load_views(tmp_path)
    assert_holds(load_views(tmp_path, samples="columns"), "rna", RNA.set_axis(ids))


@pytest.mark.parametrize("samples", ["columns", {"rna": "columns"}])
def test_an_option_turns_no_table_that_has_the_samples_as_its_rows(samples, tmp_path):
    write(tmp_path, {"rna.tsv": by_gene(""), "protein.tsv": tsv(PROTEIN, "key"), **labels()})
    data = load_views(tmp_path, samples=samples)
    assert_holds(data, "rna", RNA)
    assert_holds(data, "protein", PROTEIN)


def test_ignore_applies_before_turning_and_a_name_that_matches_nothing_is_a_warning(tmp_path, recwarn):
    write(tmp_path, {"rna.tsv": by_gene("gene"), **labels()})
    data = load_views(tmp_path, ignore=[SAMPLES[0], "ZED"], hints={"ignore": ["gone"]})
    assert (data.ids.tolist(), data.views["rna"].shape[1], len(recwarn)) == (SAMPLES[1:], 6, 0)
    for option, value in {
        "ignore": "ZDE",
        "categorical": "ZDE",
        "samples": {"ZDE": "rows"},
        "header": {"ZDE": 1},
    }.items():
        with pytest.warns(UserWarning, match=f"--{option} names 'ZDE', which matches nothing"):
            load_views(tmp_path, **{option: value})


def test_the_id_column_that_other_tables_share_wins(tmp_path):
    table = pd.DataFrame({"record_id": range(100, 112), "code": SAMPLES, "label": LABELS})
    write(tmp_path, {"rna.tsv": by_gene(""), "labels.csv": table.to_csv(index=False)})
    assert labels_of(load_views(tmp_path)) == LABELS


def test_ids_are_joined_loosely_only_one_to_one(tmp_path):
    one = "id,a\nA-1,1.5\nb_2,2.5\nc3,3.5\nC3,4.5\n1-12,5.5\nz,6.5\n"
    other = "id,b\na.1,1.5\nB2,2.5\nc-3,3.5\n11-2,5.5\nz,6.5\n"
    data = load_views(write(tmp_path, {"one.csv": one, "other.csv": other}))
    assert data.ids[data.present.all(axis=1)].tolist() == ["A-1", "b_2", "z"]
    assert any("only in case or punctuation" in note for note in data.source.notes)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("# made today\nid,a,b\n# mg, kg\nx,1,2\nz,3,4\n\n# 2 rows, 3 columns, done\n!end\n", ["x", "z"]),
        ("id,a,b\n#1,1,2\n#2,3,4\n", ["#1", "#2"]),
        ("id,a,b\nx,1,2\n#2,3,4\n", ["x", "#2"]),
        ("# made today\n#id,a,b\nx,1,2\nz,3,4\n", ["x", "z"]),
    ],
)
def test_comments_are_no_data_and_marked_rows_are(text, ids, tmp_path):
    data = load_views(write(tmp_path, {"v.csv": text}))
    assert (data.ids.tolist(), data.views["v"].to_dict("list")) == (ids, {"a": [1, 3], "b": [2, 4]})


def test_a_text_that_starts_with_a_hashtag_is_a_sample(tmp_path):
    text = "text,label\n#first of all,a\n" + "plain words,a\nmore words,b\n" * 3 + "#last,b\n"
    assert len(load_views(write(tmp_path, {"v.csv": text}))) == 8


def test_a_very_long_header_is_no_note(tmp_path):
    ids = [f"{sample}{'x' * 6000}" for sample in SAMPLES]
    assert len(load_views(write(tmp_path, {"rna.txt": by_gene("gene", ids=ids), **labels(ids)})).views["rna"]) == 12


def test_totals_are_no_gene_and_no_sample(tmp_path):
    text = by_gene("gene", RNA.assign(Total=RNA.sum(axis=1)), after={"Total": 1})
    pd.testing.assert_frame_equal(frame_of(load_views(write(tmp_path, {"rna.tsv": text})), "rna"), RNA)


def test_a_header_with_an_empty_corner_is_a_header(tmp_path):
    write(tmp_path, {"rna.tsv": by_gene(""), "y.csv": pd.Series(LABELS, SAMPLES, name="subtype").to_csv()})
    assert labels_of(load_views(tmp_path, label="subtype")) == LABELS


def test_odd_cells_are_listed_at_once_and_can_be_named_as_missing(tmp_path):
    first = pd.DataFrame({"a": ["n.m.", *range(11)], "b": [*range(11), "Refused"]}, SAMPLES)
    second = pd.DataFrame({"c": ["n.m.", -999.0, *range(10)], "d": ["Refused", *"xy" * 5, "[Not Available]"]}, SAMPLES)
    write(tmp_path, {"first.tsv": tsv(first, "id"), "second.tsv": tsv(second, "id"), **labels()})
    with pytest.raises(InputError, match=r"'a' of first.*'b' of first.*'c' of second.*--missing"):
        load_views(tmp_path)
    views = load_views(tmp_path, missing=["n.m.", "refused", -999]).views
    assert pd.concat(views.values(), axis=1).isna().sum().to_dict() == {"a": 1, "b": 1, "c": 2, "d": 2}


def test_a_test_part_may_lack_a_view_and_its_labels(tmp_path):
    files = {f"train/{name}.tsv": tsv(frame[:8], "id") for name, frame in {"rna": RNA, "protein": PROTEIN}.items()}
    files |= {"train/labels.csv": labels(SAMPLES[:8])["labels.csv"], "test/rna.tsv": tsv(RNA[8:], "id")}
    data = load_views(write(tmp_path, files), label="label", views=["rna", "protein"])
    assert_holds(data, "rna", RNA)
    assert (data.present.all(axis=1) == (data.y >= 0)).all() and (data.parts[data.y < 0] == "test").sum() == 4


def test_the_only_table_of_a_test_part_is_not_cut_by_prefix(tmp_path):
    files = {"rna_train.tsv": RNA[:8], "protein_train.tsv": PROTEIN[:8], "rna_test.tsv": RNA[8:]}
    assert_holds(load_views(write(tmp_path, {name: tsv(frame, "id") for name, frame in files.items()})), "rna", RNA)


def test_a_file_that_views_leaves_out_is_not_parsed(tmp_path, monkeypatch):
    write(tmp_path, {"rna.tsv": by_gene("gene"), "big.tsv": by_gene("gene"), "bad.csv": "a,b\n1\n1,2,3\n", **labels()})
    with pytest.raises(InputError, match=r"--ignore bad\.csv"):
        load_views(tmp_path)
    read_bytes, parsed = limits.read_bytes, []
    monkeypatch.setattr(limits, "read_bytes", lambda path: parsed.append(path.name) or read_bytes(path))
    assert list(load_views(tmp_path, views="rna").views) == ["rna"] and "big.tsv" not in parsed


def test_repeated_measurements_are_no_long_table_and_a_repeated_pair_is_refused(tmp_path):
    visits = pd.DataFrame({"patient": np.repeat(PATIENTS, 2), "visit": ["a", "b"] * 6, "value": range(12), "y": LABELS})
    assert len(load_views(write(tmp_path, {"v.csv": visits.to_csv(index=False)}))) == 12
    write(tmp_path, {"v.csv": "sample,gene,value\n" + "a,x,1\na,y,2\nb,x,3\nb,y,4\n" + "b,y,5\n"})
    with pytest.raises(InputError, match="several values of 'y' for 'b'"):
        load_views(tmp_path)
    write(tmp_path, {"v.csv": "sample,gene,value,label\na,x,1,ill\na,y,2,well\nb,x,3,ill\nb,y,4,ill\n"})
    with pytest.raises(InputError, match="'label' differs between the rows of one 'sample'"):
        load_views(tmp_path)


def test_loans_with_a_term_are_no_long_table(tmp_path):
    loans = pd.DataFrame({"customer_id": [1, 2] * 6, "term": [*"sssl" * 3], "count": range(12), "status": LABELS})
    assert len(load_views(write(tmp_path, {"v.csv": loans.to_csv(index=False)}), label="none")) == 12


def test_a_long_table_with_unusual_names_is_a_question(tmp_path):
    table = RNA.rename_axis("who").reset_index().melt("who", var_name="what", value_name="amount")
    with pytest.raises(InputError, match="--samples long"):
        load_views(write(tmp_path, {"v.csv": table.to_csv(index=False)}))
    assert_holds(load_views(tmp_path, samples="long"), "v", RNA)


@pytest.mark.parametrize("corner", ["compound", "Symbol", "Protein ID"])
def test_molecules_may_be_samples(corner, tmp_path):
    assert labels_of(load_views(write(tmp_path, {"v.tsv": tsv(RNA.assign(kind=LABELS), corner)}))) == LABELS


def test_a_study_is_read_again_for_its_model_beside_tables_of_events(tmp_path):
    events = pd.DataFrame({"PATIENT_ID": PATIENTS * 3, "DAY": range(18)})
    write(omics.cbioportal(tmp_path), {"data_timeline.txt": tsv(events), "data_sv.txt": "Sample_Id\tx\ns1\tA\ns1\tB\n"})
    data = load_views(tmp_path, label="STATUS", group="PATIENT_ID", views="data_rna")
    new = load_views(tmp_path, schema=schema_of(data), hints={**data.source.settled, "views": ["data_rna"]})
    assert (list(new.views), new.y.tolist(), new.groups.tolist()) == (
        ["data_rna"],
        data.y.tolist(),
        np.repeat(PATIENTS, 2).tolist(),
    )


@pytest.mark.parametrize(
    ("name", "command"),
    [("d.RData", "Rscript"), ("d.sav", "read_spss"), ("d.maf.gz", "crosstab"), ("d.zip", "zipfile")],
)
def test_a_format_that_is_not_read_comes_with_a_line_that_converts_it(name, command, tmp_path):
    write(tmp_path, {name: "anything"})
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match=f"{name}.*{command}"):
            load_views(path)
    with pytest.warns(UserWarning, match=f"{name}.*{command}"):
        load_views(write(tmp_path, {"rna.tsv": by_gene("gene")}))


def test_feather_keeps_its_index_and_arff_its_letters(tmp_path):
    assert_holds(load_views(omics.feather(tmp_path), views={"rna": "*"}), "rna", RNA)
    text = (
        "@relation r\n@attribute 'größe' real\n@attribute class {'très bien',mal}\n@data\n1,'très bien'\n?,mal\n3,?\n"
    )
    data = load_views(write(tmp_path, {"r.arff": text}) / "r.arff")
    assert (list(data.views["r"]), data.classes.tolist(), data.y.tolist()) == (
        ["größe"],
        ["mal", "très bien"],
        [1, 0, -1],
    )


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_layer_an_embedding_and_obs_can_be_named(in_memory, tmp_path):
    source = omics.mudata_object() if in_memory else omics.h5mu(tmp_path) / "cells.h5mu"
    data = load_views(source, views=["rna/counts", "rna/X_pca", "protein"])
    assert_holds(data, "rna/counts", RNA * 2)
    assert_holds(data, "rna/X_pca", RNA.iloc[:, :2].set_axis(range(2), axis=1))
    assert (labels_of(data), len(set(data.groups)), data.present.sum()) == (LABELS, 6, 35)
    with pytest.raises(InputError, match="Did you mean 'rna/counts'"):
        load_views(source, views=["rna/count"])


def test_an_object_is_data_in_the_order_of_its_obs():
    mdata = omics.mudata_object()[::-1]
    data = MultiViewData(mdata, "kind", groups="donor")
    assert (data.ids.tolist(), labels_of(data), data.groups[0]) == (
        list(mdata.obs_names),
        LABELS,
        mdata.obs["donor"].iloc[0],
    )
    assert_holds(data, "protein", PROTEIN[1:])
    assert_holds(MultiViewData(mdata["rna"], pd.Series(LABELS, SAMPLES)), "X", RNA)
    assert stored_views(data)["rna"].sparse


def test_new_cells_are_matched_to_a_model_by_their_genes():
    rna = omics.mudata_object()["rna"]
    schema = schema_of(load_views(rna))
    with pytest.raises(InputError, match="lacks the column 'MT-A'"):
        load_views(rna[:, 1:], schema=schema)
    aligned = schema.align(stored_views(load_views(rna[:, :0:-1], schema=schema, impute_missing=True)))
    np.testing.assert_array_equal(aligned["X"].dense(), RNA.assign(**{"MT-A": np.nan}))


def test_without_anndata_the_message_has_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match=r"pip install 'samv-keras\[omics\]'"):
        load_views(write(tmp_path, {"cells.h5ad": "anything"}))


@pytest.mark.parametrize(
    "writer", [omics.h5mu, omics.tenx_hdf5, omics.long_table, omics.feather, omics.stata, omics.arff]
)
def test_the_limit_on_values_holds(writer, tmp_path, monkeypatch):
    writer(tmp_path)
    monkeypatch.setattr(limits, "MAX_CELLS", 20)
    with pytest.raises(InputError, match="past the limit"):
        load_views(tmp_path)


def test_a_declared_shape_and_a_link_to_another_file_are_refused(tmp_path):
    with h5py.File(omics.h5mu(tmp_path) / "cells.h5mu", "r+") as file:
        file["mod/rna/X"].attrs["shape"] = (12, 10**12)
    with pytest.raises(InputError, match="past the limit"):
        load_views(tmp_path)
    with h5py.File(tmp_path / "cells.h5mu", "r+") as file:
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
    with pytest.raises(InputError, match="in another file"):
        load_views(tmp_path)

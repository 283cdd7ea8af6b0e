"""Reading in chunks gives what reading whole gives, or says that it cannot."""

import gzip
import itertools

import numpy as np
import pandas as pd
import pytest

from samv_data import InputError, MultiViewData, load_views
from samv_data.dataset import schema_of, stored_views
from samv_data.readers import streaming
from samv_data.readers.formats import text
from samv_data.readers.formats.chunks import NotStreamable
from samv_data.spreadsheets import append_csv, write_csv

ROWS = 70
CHUNK_ROWS = 16


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(streaming, "MIN_CHUNK_ROWS", CHUNK_ROWS)
    monkeypatch.setattr(streaming, "CHUNK_CELLS", 1)
    monkeypatch.setattr(text, "BLOCK_BYTES", 502)


def study():
    """Its category "green" comes late, its column a_2 is blank for two chunks, and its ids look like numbers."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)).round(4), columns=["a_1", "a_2", "b_1"])
    table.insert(0, "id", [f"{row:03}" for row in range(ROWS)])
    table["b_colour"] = ["rosé", "two\nlines"] * 30 + ["green"] * 10
    table["label"] = ["ill", "well"] * 35
    table.loc[16:47, "a_2"] = np.nan
    return table


VIEWS = {"a": ["a_1", "a_2"], "b": ["b_1", "b_colour"]}
SCHEMA = schema_of(MultiViewData({name: study()[columns] for name, columns in VIEWS.items()}, study()["label"]))


def csv(table, **options):
    return table.to_csv(index=False, **options)


def assert_streams_as_whole(path, schema=SCHEMA, **options):
    expected = load_views(path, schema=schema, **options)
    stream = streaming.ChunkStream(path, {"schema": schema, **options})
    chunks = [chunk.data for chunk in stream]
    assert len(chunks) > 2 and max(map(len, chunks)) < 2 * CHUNK_ROWS
    assert np.concatenate([chunk.ids for chunk in chunks]).tolist() == expected.ids.tolist()
    for name, view in schema.align(stored_views(expected)).items():
        values = [schema.align(stored_views(chunk))[name].dense() for chunk in chunks]
        np.testing.assert_array_equal(np.concatenate(values), view.dense())
    assert sorted(stream.notes) == sorted(expected.source.notes)
    assert stream.files == expected.source.files


def assert_refused(path):
    with pytest.raises(NotStreamable):
        list(streaming.ChunkStream(path, {"schema": SCHEMA}))


def with_cell(column, row, cell):
    table = study().astype({column: object})
    table.loc[row, column] = cell
    return table


HABITS = {
    "plain": csv(study()).encode(),
    "no ids": csv(study().drop(columns="id")).encode(),
    "no labels": csv(study().drop(columns="label")).encode(),
    "labels that start late": csv(with_cell("label", slice(0, 40), None)).encode(),
    "row numbers": study().drop(columns="id").to_csv(index_label="n").encode(),
    "decimal commas": csv(study(), sep=";", decimal=",").encode("cp1252"),
    "UTF-16": csv(study(), sep="\t", lineterminator="\r\n").encode("utf-16"),
    "title": ('A 5" study\n\n' + csv(study())).encode("utf-8-sig"),
    "summary row": (csv(study()) + "Total,1,2,3,,\n").encode(),
    "a sample called Total ends a chunk": csv(with_cell("id", CHUNK_ROWS - 1, "Total")).encode(),
    "a late percentage": csv(with_cell("a_1", 50, "12%")).encode(),
    "blank lines": csv(study().drop(columns="id")).replace("ill\n", "ill\n\n").encode(),
    "spaces": csv(study().assign(b_colour="green"), sep=" ", na_rep="NA").encode(),
}


@pytest.mark.parametrize("habit", HABITS)
def test_text_streams_as_it_reads_whole(tmp_path, habit):
    (tmp_path / "new.txt").write_bytes(HABITS[habit])
    assert_streams_as_whole(tmp_path / "new.txt")


def test_gzip_and_parquet_stream_as_they_read_whole(tmp_path):
    (tmp_path / "new.csv.gz").write_bytes(gzip.compress(HABITS["plain"]))
    study().set_index("id").to_parquet(tmp_path / "new.parquet", row_group_size=25)
    assert_streams_as_whole(tmp_path / "new.csv.gz")
    assert_streams_as_whole(tmp_path / "new.parquet")


def test_comments_and_a_plan_stream_as_they_read_whole(tmp_path):
    (tmp_path / "new.csv").write_text(f"# made today\n{csv(study())}# the end\n")
    assert_streams_as_whole(tmp_path / "new.csv")
    plan = load_views(tmp_path / "new.csv").source.plan
    plan["inputs"][0] |= {"separator": "|", "header": 1}
    (tmp_path / "other.log").write_text(csv(study().drop(columns="label"), sep="|"))
    assert_streams_as_whole(tmp_path / "other.log", hints={"plan": plan})


def test_a_table_without_header_streams(tmp_path):
    values = np.random.default_rng(0).normal(size=(ROWS, 3))
    np.savetxt(tmp_path / "x.csv", values, delimiter=",")
    assert_streams_as_whole(tmp_path / "x.csv", schema_of(MultiViewData({"x": values})))


@pytest.mark.parametrize("ids", [["id"], []])
def test_files_in_the_same_order_stream_together(tmp_path, ids):
    study()[ids + VIEWS["a"]].to_csv(tmp_path / "a.csv", index=False)
    study()[ids + VIEWS["b"]].to_parquet(tmp_path / "b.parquet")
    assert_streams_as_whole(tmp_path)


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(60), slice(48)])
def test_files_with_other_rows_are_refused(tmp_path, rows):
    study()[["id", *VIEWS["a"]]].to_csv(tmp_path / "a.csv", index=False)
    study()[["id", *VIEWS["b"]]][rows].to_csv(tmp_path / "b.csv", index=False)
    assert_refused(tmp_path)


NOT_STREAMABLE = {
    "an id repeats in another chunk": csv(with_cell("id", 60, "001")).encode(),
    "a late line is too long": (csv(study()) + "x,1,2,3,green,ill,more\n").encode(),
    "late text among numbers": csv(with_cell("a_1", 60, "high")).encode(),
    "row numbers that skip": study().drop(columns="id").drop(index=40).to_csv(index_label="n").encode(),
    "only late rows show the decimal mark": csv(
        study().assign(a_1=["1.234"] * 64 + ["0,5"] * 6, a_2=1, b_1=2)
    ).encode(),
    "only late rows show the encoding": csv(study().assign(b_colour=["green"] * 69 + ["rosé"])).encode("cp1252"),
    "samples as columns": study().set_index("id").T.to_csv().encode(),
    "one chunk": csv(study()[: 2 * CHUNK_ROWS - 1]).encode(),
}


@pytest.mark.parametrize("habit", NOT_STREAMABLE)
def test_what_a_chunk_cannot_decide_is_refused(tmp_path, habit):
    (tmp_path / "new.csv").write_bytes(NOT_STREAMABLE[habit])
    assert_refused(tmp_path / "new.csv")


def test_appended_rows_read_back_as_those_of_write_csv(tmp_path):
    cells = ["=1+1", "-1", "a,b", 'say "so"', "two\nlines", "", None, "é", "a\rb"]
    numbers = np.float32([0.1, 1e-12, 1, np.nan, 1 / 3, -2e30, 0, 5e-5, np.inf])
    table = pd.DataFrame({"=id": cells, "flag": True, "n": range(9), "x": numbers, "y": numbers})
    table.columns = ["=id", "flag", "n", "x", "x"]
    write_csv(table, tmp_path / "whole.csv")
    for start, stop in itertools.pairwise([0, 4, 9]):
        append_csv(table[start:stop], tmp_path / "appended.csv")
    appended, whole = (pd.read_csv(tmp_path / f"{name}.csv", dtype={"flag": str}) for name in ("appended", "whole"))
    pd.testing.assert_frame_equal(appended, whole)
    np.testing.assert_array_equal(appended["x"].to_numpy("float32"), numbers)
    assert (tmp_path / "appended.csv").read_bytes().startswith(b"'=id,flag,n,x,x\r\n'=1+1,True,0,0.1,0.1\r\n")


def test_a_single_row_can_be_transposed(tmp_path):
    (tmp_path / "x.csv").write_text("size,0.5,1.5,2.5\n")
    data = load_views(tmp_path / "x.csv", samples="columns", header=0, label="none")
    assert data.views["x"]["size"].tolist() == [0.5, 1.5, 2.5]


def test_a_list_of_numbers_with_decimal_commas_names_nothing(tmp_path):
    (tmp_path / "features.txt").write_text('a\n"1,5"\n"2,5"\n3\n')
    (tmp_path / "x.csv").write_text("p,q\n0.1,0.2\n0.3,0.4\n0.5,0.6\n")
    assert load_views(tmp_path).views["features"]["a"].tolist() == [1.5, 2.5, 3]


def test_unknown_views_beside_a_mask_are_named(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.random.default_rng(0).random((12, 4)), mask=np.ones((12, 2)), z=np.eye(12)[:, :5])
    with pytest.raises(InputError, match="Unknown view 'rna'"):
        load_views(tmp_path / "d.npz", views=["rna"], samples="rows")

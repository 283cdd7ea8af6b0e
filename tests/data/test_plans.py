"""A plan says all that was decided, and editing it changes the reading."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samv_data import InputError, load_views
from samv_data.dataset import schema_of, stored_views
from samv_data.identity import identity
from samv_data.readers import plan_file
from tests.cli.running import samv_command
from tests.data import files, omics
from tests.data.omics import LABELS, PROTEIN, RNA, SAMPLES, by_gene, tsv, write

pytestmark = pytest.mark.filterwarnings("ignore")

STORED = Path(__file__).parents[1] / "stored"


def contents(data):
    return identity(data), data.ids.tolist(), [view.columns for view in stored_views(data).values()]


def input_named(plan, name):
    return next(each for each in plan["inputs"] if name in (each.get("table"), each.get("array")))


@pytest.fixture
def study(tmp_path):
    about = pd.DataFrame({"label": LABELS, "sex": [*"fm" * 6]}, SAMPLES)
    tables = {"rna.tsv": by_gene("gene", before={"Length": range(7)}), "protein.tsv": tsv(PROTEIN, "id")}
    return write(tmp_path / "study", tables | {"labels.tsv": tsv(about, "id")})


@pytest.mark.parametrize("writer", [*omics.WRITERS, omics.cbioportal, *files.BY_POSITION, *files.BY_ID])
def test_a_written_plan_gives_the_same_data_with_no_guess(writer, tmp_path, monkeypatch):
    folder = tmp_path / "data"
    folder.mkdir()
    writer(files.make_truth(1), folder) if writer.__module__ == files.__name__ else writer(folder)
    inferred = load_views(folder, write_plan=tmp_path / "plan.json")
    for guess in ("loading.infer_plan", "tables.delimited.find_start", "formats.text._sniff_separator"):
        monkeypatch.setattr(f"samv_data.readers.{guess}", pytest.fail)
    planned = load_views(folder, plan=tmp_path / "plan.json")
    assert contents(planned) == contents(inferred)
    assert planned.source.plan == inferred.source.plan == json.loads((tmp_path / "plan.json").read_bytes())


def test_each_edit_changes_the_reading(study):
    plan = load_views(study).source.plan
    assert input_named(plan, "rna") == {
        **{"table": "rna", "file": "rna.tsv", "format": "text", "separator": "\t", "header": 1, "samples": "columns"},
        **{"id": "gene", "annotation": ["Length"], "roles": {}, "views": {"rna": "*"}},
    }
    input_named(plan, "rna").update(annotation=[SAMPLES[0]], views={"mito": "MT-*", "last": ["QUX", "ZED"]})
    input_named(plan, "protein")["views"] = {}
    input_named(plan, "labels")["roles"] = {"label": "sex"}
    (study / "protein.tsv").write_bytes(b"\0 it is not parsed")
    data = load_views(study, plan=plan)
    assert (data.ids.tolist(), data.classes.tolist()) == (["Length", *SAMPLES[1:]], ["f", "m"])
    np.testing.assert_array_equal(data.views["last"][1:], RNA[["QUX", "ZED"]][1:])
    assert list(data.views["mito"]) == ["MT-A", "MT-B", "MT-C"]


@pytest.mark.parametrize(
    "options",
    [
        {"label": "sex"},
        {"label": "none"},
        {"label": "sex", "group": "label"},
        {"label": ["CD8", "CD4"]},
        {"views": ["rna"]},
        {"views": ["rna", "labels"]},
        {"views": {"a": ["CD4", "sex"], "b": "MT-*"}},
        {"ignore": ["protein", "ZED", SAMPLES[3]]},
        {"missing": 1.5, "types": {"CD4": "category"}},
    ],
)
def test_an_option_beside_a_plan_is_the_same_edit_as_without_one(study, options):
    plan = load_views(study).source.plan
    edited = load_views(study, plan=plan, **options)
    assert contents(edited) == contents(load_views(study, **options))
    assert contents(edited) == contents(load_views(study, plan=edited.source.plan))


def test_new_data_may_differ_from_the_plan_that_a_run_remembers(study, tmp_path):
    data = load_views(study)
    remembered = {"schema": schema_of(data), "hints": {"plan": data.source.plan}}
    new = write(tmp_path / "new", {"rna.tsv": by_gene("gene", before={"Entrez_Gene_Id": range(7)})})
    assert load_views(new, **remembered).ids.tolist() == SAMPLES
    relabelled = load_views(write(new, omics.labels()), **remembered)
    assert relabelled.y.tolist() == data.y.tolist() and "plan does not fit" in relabelled.source.notes[-1]


def test_a_plan_by_hand_reads_what_inference_cannot(tmp_path):
    write(tmp_path, {"odd.log": "run 7\nwell|mg|kg\nA1_x|1|2\nB2_x|3|4\n", "y.csv": "id,y\nB2,b\nA1,a\n"})
    table = {"table": "t", "file": "odd.log", "format": "text", "separator": "|", "header": 2, "id": "well"}
    about = {"table": "y", "file": "y.csv", "format": "text", "id": "id", "roles": {"label": "y"}}
    data = load_views(tmp_path, plan={"inputs": [table | {"id_pattern": "(.+)_x", "views": {"v": "*"}}, about]})
    assert (data.ids.tolist(), data.y.tolist(), data.views["v"]["kg"].tolist()) == (["A1", "B2"], [0, 1], [2, 4])


def test_inspect_writes_a_plan_then_reads_by_it_and_leaves_a_draft_if_it_must_ask(tmp_path):
    data = write(tmp_path / "data", {"rna.tsv": by_gene("", ids=[f"GSM{row}" for row in range(12)])})
    file = tmp_path / "plan.json"
    assert "A draft of the plan" in samv_command("inspect", data, "--plan", file, status=2)
    assert "is a draft" in samv_command("inspect", data, "--plan", file, status=2)
    plan = json.loads(file.read_bytes())
    del plan["question"]
    plan["inputs"][0]["samples"] = "columns"
    file.write_text(json.dumps(plan))
    assert json.loads(samv_command("inspect", data, "--plan", file, "--json"))["samples"] == 12
    assert json.loads(file.read_bytes()) == plan
    samv_command("inspect", data, "--samples", "rows", "--plan", tmp_path / "rows.json")
    assert len(load_views(data, plan=tmp_path / "rows.json")) == 7


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"sample": "rows"}, "Did you mean 'samples'"),
        ({"samples": "cols"}, "Expected 'rows', 'columns', 'long' for 'samples' in the table 'rna'"),
        ({"header": "1"}, "a whole number"),
        ({"id": "Gene"}, "Did you mean 'gene'"),
        ({"views": {"a": "ZDE"}}, "Unknown feature column of rna.tsv"),
        ({"roles": {"lable": "ZED"}}, "'lable'"),
        ({"roles": {"label": "ZED"}}, "differs between"),
        ({"format": "csv"}, "Unknown format"),
        ({"file": "../rna.tsv"}, "must lie in the data's folder"),
        ({"file": "gone.tsv"}, "reads 'gone.tsv', which is not in"),
        ({"id_pattern": "("}, "no regular expression"),
        ({"patients": "nowhere:x"}, "Unknown value for patients"),
    ],
)
def test_a_mistake_in_a_plan_is_named(study, edit, message):
    plan = load_views(study).source.plan
    input_named(plan, "rna").update(edit)
    with pytest.raises(InputError, match=message):
        load_views(study, plan=plan)


def test_the_stored_plan_is_read_and_a_newer_one_is_refused():
    stored = STORED / f"plan-v{plan_file.FORMAT_VERSION}.json"
    assert contents(load_views(STORED / "patients.csv", plan=stored)) == contents(load_views(STORED / "patients.csv"))
    with pytest.raises(InputError, match="format version 2"):
        load_views(STORED / "patients.csv", plan=json.loads(stored.read_bytes()) | {"format_version": 2})

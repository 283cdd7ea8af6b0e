"""Tables: numbers, headers, ids and roles."""

import numpy as np
import pandas as pd
import pytest

from samv_data import InputError, load_views

N = 12
IDS = [f"{row:03}" for row in range(1, N + 1)]
LABELS = ["a", "b"] * (N // 2)
NUMBERS = [row + 0.25 for row in range(N)]


def table(**columns):
    return pd.DataFrame({"id": IDS, **columns}).to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    """Writes the files, with a view and labels unless they are replaced, and reads the folder."""

    def read(files, **options):
        for name, text in (
            {"base.csv": table(u=NUMBERS, v=NUMBERS), "labels.csv": table(label=LABELS)} | files
        ).items():
            if text is not None:
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_views(tmp_path, **options)

    return read


def column(cells, separator=";"):
    rows = [f'{sample}{separator}"{cell}"{separator}1' for sample, cell in zip(IDS, cells * N, strict=False)]
    return {"x.csv": "\n".join([f"id{separator}c{separator}d", *rows])}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "0,5", "2.000"], [1234.5, 0.5, 2000]),
        (["1,234.5", "0.5", "2,000"], [1234.5, 0.5, 2000]),
        (["1 234,5", "1\u00a0000", "-2,5e3"], [1234.5, 1000, -2500]),
        (["1'234.5", "\u22123", "+4"], [1234.5, -3, 4]),
        (["12%", "(3.5)", "$4.50"], [0.12, -3.5, 4.5]),
        (["TRUE", "false", "1"], [1, 0, 1]),
        (["NA", "n/a", "7", "NaN", "#N/A", "-", "?", "", "null", "None", "."], [np.nan, np.nan, 7] + [np.nan] * 8),
    ],
)
def test_numbers_as_people_write_them(read, cells, values):
    np.testing.assert_allclose(read(column(cells)).views["x"]["c"][: len(values)], values, rtol=1e-6)


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_mark_that_could_be_either_is_a_question(read, cell, point, comma):
    with pytest.raises(InputError, match=f"x.csv.*'{cell}'.*--decimal"):
        read(column([cell]))
    values = [read({}, decimal=mark, ignore="base").views["x"]["c"][0] for mark in ".,"]
    assert values == pytest.approx([point, comma])
    assert read(column([cell], ",")).views["x"]["c"][0] == pytest.approx(point)


def test_an_odd_number_far_down_is_still_read(read):
    rows = [f"s{row},{row}.5,1" for row in range(9000)] + ['last," 1,000.5 ",2']
    files = {"x.csv": "\n".join(["id,c,d", *rows]), "base.csv": None, "labels.csv": None}
    assert read(files).views["x"].iloc[-2:].to_numpy().tolist() == [[8999.5, 1], [1000.5, 2]]


def test_ids_join_views_and_stay_text(read):
    data = read({"x.csv": "id,c\n012,5.5\n007,1.5\n999,2.5\n"})
    assert data.ids.tolist() == [*IDS, "999"]
    assert data.views["x"]["c"].dropna().to_dict() == {6: 1.5, 11: 5.5, 12: 2.5}
    description = data.describe()
    assert (description["unlabelled"], description["views"]["x"]["absent_by_class"]) == (1, {"a": 5, "b": 5})


def test_named_roles_never_become_features(read):
    extra = {"who": [row // 2 for row in range(N)], "dx": [0, 1] * 6, "use": ["TRAIN"] * 8 + ["test"] * 4}
    files = {"base.csv": table(u=NUMBERS, **extra).replace("id,", "key,"), "labels.csv": None}
    files["x.csv"] = table(c=NUMBERS, dx=extra["dx"]).replace("id,", "key,")
    data = read(files, id="key", label="dx", group="who", split="use")
    assert {name: list(view) for name, view in data.views.items()} == {"base": ["u"], "x": ["c"]}
    assert (data.classes.tolist(), len(set(data.groups)), data.parts[0], data.parts[-1]) == ([0, 1], 6, "train", "test")


def test_a_table_about_the_samples_is_no_view(read):
    annotations = table(
        patient=[f"p{row // 2}" for row in range(N)], label=LABELS, batch=[1, 2, 3] * 4, set=["train"] * 8 + ["val"] * 4
    )
    data = read({"labels.csv": annotations})
    assert (list(data.views), data.groups[3], data.parts[-1]) == (["base"], "p1", "validation")
    assert any("'batch' is left out" in note for note in data.source.notes)
    plain = read({}, group="none", split="none")
    assert (plain.groups, plain.parts) == (None, None)


def test_text_columns_are_categories_and_names_are_left_out(read):
    data = read({"x.csv": table(sex=["f", "m", "NA"] * 4, name=[f"Person {row}" for row in range(N)], y=NUMBERS)})
    assert list(data.views["x"]) == ["sex", "y"]
    assert data.views["x"]["sex"].cat.codes.tolist()[:3] == [0, 1, -1]
    assert any("'name' of x.csv is taken as an identifier" in note for note in data.source.notes)
    assert list(read({}, categorical=["name"], ignore=["sex"]).views["x"]) == ["name", "y"]


def test_a_wide_table_takes_a_map(read):
    files = {"base.csv": table(age=NUMBERS, g1=NUMBERS, g2=NUMBERS, weight=NUMBERS, label=LABELS), "labels.csv": None}
    assert list(read(files).views) == ["base"]
    data = read({"labels.csv": None} | files, views={"genes": "g*", "body": ["weight", "age"]})
    assert {name: list(view) for name, view in data.views.items()} == {"genes": ["g1", "g2"], "body": ["weight", "age"]}


def test_a_feature_does_not_stand_in_for_missing_labels(read):
    features = {"a_site": LABELS, "a_x": NUMBERS, "b_x": NUMBERS, "b_y": NUMBERS}
    for labels in ({}, {"label": [None] * N}):
        data = read({"base.csv": table(**features, **labels), "labels.csv": None})
        assert (len(data.classes), list(data.views["a"]), len(data.views)) == (0, ["a_site", "a_x"], 2)


def test_a_row_of_totals_is_no_sample(read):
    assert read({"x.csv": table(c=NUMBERS) + "Total,69\n"}).ids.tolist() == IDS


def test_a_transposed_table_may_hold_a_row_of_labels(read):
    transposed = pd.DataFrame({"label": LABELS, "a_1": NUMBERS, "a_2": NUMBERS, "b_1": NUMBERS, "b_2": NUMBERS}, IDS).T
    data = read({"base.csv": transposed.to_csv(), "labels.csv": None})
    assert (data.ids.tolist(), data.classes[data.y].tolist(), list(data.views)) == (IDS, LABELS, ["base"])


def test_other_encodings_need_the_option(read):
    labels = table(label=["болен", "здоров"] * 6).encode("cp1251")
    assert read({"labels.csv": labels}, encoding="cp1251").classes.tolist() == ["болен", "здоров"]


def test_header_and_samples_override_the_guesses(read):
    text = "\n".join(["7,9", *(f"{row},{row % 3}" for row in range(20, 32))])
    files = {"base.csv": text, "labels.csv": "\n".join(LABELS)}
    with pytest.raises(InputError, match="lengths differ"):
        read(files, id="none")
    assert list(read(files, id="none", header={"base": 1}).views["base"]) == ["7", "9"]
    assert len(read(files, id="none", label="none", ignore="labels", samples="columns", header=0)) == 2


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"x.csv": ""}, {}, "x.csv is empty"),
        ({"x.csv": " \n\n"}, {}, "x.csv is empty"),
        ({"x.csv": "id,c\n"}, {}, "a header, but no rows"),
        ({"x.csv": b"\0\1\2\3"}, {}, "not text"),
        ({"x.csv.gz": b"plain"}, {}, "Cannot read x.csv.gz"),
        ({"x.csv": table(c=NUMBERS, d=NUMBERS).replace("4.25,4.25", "4.25")}, {}, "Line 6 of x.csv has 2 cells"),
        ({"x.csv": table(c=NUMBERS, d=NUMBERS).replace("4.25,4.25", "4,25,4.25")}, {}, "Line 6 of x.csv has 4 cells"),
        ({"x.csv": table(c=[*NUMBERS[1:], "<0.1"])}, {}, r"'c' of x.csv is mostly numbers.*<0.1 \(012\)"),
        ({"x.csv": table(c=[*NUMBERS[1:], "inf"])}, {}, "infinite"),
        ({"x.csv": table(c=NUMBERS).replace("002", "001")}, {}, "x.csv, these ids occur more than once: '001'"),
        ({"x.csv": table(c=NUMBERS).replace("002", "")}, {}, "row 2 has values but no id"),
        ({"x.csv": table(c=NUMBERS).replace("\n0", "\nS0")}, {}, "ids of view 'x'.*0 of 12 are shared"),
        ({"x.csv": "id,c,d\n,mg,kg\n" + table(c=NUMBERS, d=NUMBERS)[7:]}, {}, "two header rows.*--header"),
        ({"x.csv": "c\n" + "1.5\n" * N, "labels.csv": table(label=LABELS).replace("001", "013")}, {}, "'x' has none"),
        ({"base.tsv": table(c=NUMBERS)}, {}, "Several files would give the view 'base'"),
        ({"labels.csv": table(dx=LABELS, sex=sorted(LABELS))}, {}, "Any of 'dx', 'sex' could be the label.*--label"),
        ({}, {"label": "lable"}, "Did you mean 'label'"),
        ({}, {"id": "key"}, "Unknown id column"),
        ({}, {"split": "label", "label": "none"}, "Expected train, validation or test"),
        ({}, {"views": ["bse"]}, "Did you mean 'base'"),
        ({}, {"lable": "x"}, "Unknown option 'lable'. Did you mean 'label'"),
        ({}, {"encoding": "klingon"}, "unknown encoding"),
    ],
)
def test_what_cannot_be_read_is_named(read, files, options, message):
    with pytest.raises(InputError, match=message):
        read(files, **options)


def test_the_source_lists_the_files_that_were_read_and_does_not_store_them(read, tmp_path):
    source = read({"README.txt": "About the study", "old.csv": table(c=NUMBERS)}, ignore="old").source
    assert source.files == [tmp_path / "base.csv", tmp_path / "labels.csv"]
    assert list(source.to_dict()) == ["paths", "options", "settled"]


def test_the_source_stores_the_options_that_were_given_and_the_names_that_had_each_role(read):
    assert read({}).source.options == {}
    source = read({}, ignore=("v",), header={"base": 1}, encoding="cp1252").source
    assert source.options == {"ignore": ["v"], "header": {"base": 1}, "encoding": "cp1252"}
    assert source.settled == {"id": "id", "label": "label", "encoding": "cp1252"}


def test_a_hint_names_a_role_but_need_not_be_met(read):
    files = {"labels.csv": table(dx=LABELS, sex=["f"] * 6 + ["m"] * 6)}
    data = read(files, hints={"label": "sex", "group": "ward"})
    assert data.classes.tolist() == ["f", "m"]
    assert data.groups is None

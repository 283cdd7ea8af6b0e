import json
import os

import numpy as np
import pytest

import samv_keras as samv
from samv_data.dataset import stored_views
from tests.data import files

SEEDS = range(int(os.environ.get("SAMV_SEEDS", 6)))


def assert_reads_as(data, truth, by_id):
    order = [data.ids.tolist().index(sample) for sample in truth.ids] if by_id else slice(None)
    assert len(data) == len(truth.labels)
    np.testing.assert_array_equal(data.y[order], truth.codes)
    for (name, found), (own_name, expected) in zip(stored_views(data).items(), truth.views.items(), strict=True):
        np.testing.assert_allclose(found.dense()[order], expected, rtol=1e-6)
        if by_id:
            assert (name, list(found.columns)) == (own_name, list(truth.frames()[name].columns))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", files.BY_POSITION + files.BY_ID)
def test_what_is_written_is_read_back(write, seed, tmp_path):
    truth = files.make_truth(seed, absent=seed < 3 or seed % 2)
    write(truth, tmp_path)
    data = samv.load_views(tmp_path)
    assert_reads_as(data, truth, write in files.BY_ID)
    if write in (files.npz_parts, files.mogonet):
        assert data.parts.tolist() == ["train"] * 30 + ["test"] * (len(data) - 30)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def padded(text):
    return "\n".join(", ".join(f" {cell} " for cell in line.split(",")) for line in text.splitlines())


def with_gaps(text):
    lines = ["," + line.replace(",", ",,", 1) + "," for line in text.splitlines()]
    return "\n".join([*lines[:5], "", "," * lines[0].count(","), *lines[5:], "", ""])


HABITS = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "windows": lambda text: european(text).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "title": lambda text: f"Study of 2024\nExported by the lab, page 1\n\n{text}".encode(),
    "comment": lambda text: f"# made by a script\n{text}".encode(),
    "separator line": lambda text: f"sep=;\n{european(text)}".encode(),
    "padding": lambda text: padded(text).encode(),
    "gaps": lambda text: with_gaps(text).encode(),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("habit", HABITS)
def test_a_table_as_people_save_it_reads_as_a_clean_one(habit, seed, tmp_path):
    truth = files.make_truth(seed)
    files.csv_with_ids(truth, tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(HABITS[habit](path.read_text(encoding="utf-8")))
    assert_reads_as(samv.load_views(tmp_path), truth, by_id=True)


ANSWERS = {"bbc_trailing_bytes": {"variables": ["X", "y"]}, "nutrimouse_csv": {"label": "diet"}}


def test_the_published_layouts(real_data):
    cases = real_data.parent / "yardstick" / "layouts.json"
    if not cases.exists():
        pytest.skip("The list of published layouts is not beside the data.")
    for name, expected in json.loads(cases.read_text()).items():
        options = ANSWERS.get(name.split("/")[1], {})
        if options:
            with pytest.raises(samv.InputError, match=f"--{next(iter(options))}"):
                samv.load_views(real_data / name)
        found = samv.load_views(real_data / name, **options).describe()
        views = found["views"].values()
        assert (found["samples"], len(found["classes"])) == (expected["samples"], expected["classes"]), name
        assert sorted(view["width"] for view in views) == expected["widths"], name
        assert sum(view["absent"] for view in views) == expected["absent"], name


def test_rosmap_keeps_its_names_and_split(real_data):
    data = samv.load_views(real_data / "benchmarks" / "rosmap_csv")
    assert data.views["1"].columns[0] == "ENSG00000161896.6"
    assert data.describe()["split"] == {"train": 245, "validation": 0, "test": 106}

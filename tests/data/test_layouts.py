"""Each layout, written at random and read back."""

import os

import numpy as np
import pytest

from samv_data import load_views
from samv_data.dataset import stored_views
from tests.data import files

SEED_COUNT = int(os.environ.get("SAMV_SEEDS", 6))
# The first three seeds draw each kind of value once.
SEEDS = [seed if seed < 3 else pytest.param(seed, marks=pytest.mark.slow) for seed in range(SEED_COUNT)]


def assert_reads_as(data, truth, by_id):
    order = [data.ids.tolist().index(sample) for sample in truth.ids] if by_id else slice(None)
    assert len(data) == len(truth.labels)
    np.testing.assert_array_equal(data.y[order], truth.codes)
    for (name, view), (expected_name, expected) in zip(stored_views(data).items(), truth.views.items(), strict=True):
        np.testing.assert_allclose(view.dense()[order], expected, rtol=1e-6)
        if by_id:
            assert (name, list(view.columns)) == (expected_name, list(truth.frames()[name].columns))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", files.BY_POSITION + files.BY_ID)
def test_what_is_written_is_read_back(write, seed, tmp_path):
    truth = files.make_truth(seed, absent=seed < 3 or seed % 2)
    write(truth, tmp_path)
    data = load_views(tmp_path)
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
    assert_reads_as(load_views(tmp_path), truth, by_id=True)

import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from samv_data.files import new_folder
from samv_data.spreadsheets import write_csv
from tests.helpers import TINY, assert_same_weights, make_data, make_views, without_report

QUICK = {**TINY, "epochs": 3}
DATA = make_data()


@without_report()
def test_changing_the_test_rows_changes_no_trained_weight(tmp_path):
    first = samv.train(DATA, tmp_path / "first", pretrain_epochs=1, **QUICK)
    is_test = (pd.read_csv(first.path / "split.csv")["part"] == "test").to_numpy()
    changed = {name: np.where(is_test[:, None], -50 * view, view) for name, view in DATA.views.items()}
    second = samv.train(
        samv.MultiViewData(changed, DATA.classes[DATA.y]), tmp_path / "second", pretrain_epochs=1, **QUICK
    )
    assert DATA.ids[is_test].tolist() == DATA.split(seed=0)[2].ids.tolist()
    assert_same_weights(samv.load_run(first.path).model, samv.load_run(second.path).model)
    assert first.metrics["test"]["log_loss"] != second.metrics["test"]["log_loss"]


@without_report()
def test_a_given_split_is_kept_and_unlabelled_rows_are_counted(tmp_path):
    views, y = make_views(rows=62)
    data = samv.MultiViewData(views, [None, None, *y[2:]], parts=["train"] * 50 + ["test"] * 12)
    with pytest.warns(UserWarning, match="2 of 62 samples have no label"):
        samv.train(data, tmp_path, **QUICK)
    parts = pd.read_csv(tmp_path / "split.csv")["part"]
    assert parts.value_counts().to_dict() == {"train": 36, "validation": 12, "test": 12, "unlabelled": 2}
    assert set(parts[50:]) == {"test"}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA[DATA.y == 0], {}, "only one class"),
        (DATA, {"hop": 2}, "Did you mean 'hops'"),
        ("none.mat", {}, "does not exist"),
    ],
)
def test_a_failed_run_leaves_nothing(data, options, message, tmp_path):
    with pytest.raises(samv.InputError, match=message):
        samv.train(data, tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_refused_and_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt", tmp_path / "notes.txt" / "run"):
        with pytest.raises(samv.InputError, match=r"in use|Cannot write"):
            samv.train(DATA, out)
    with new_folder(tmp_path / "run"), pytest.raises(samv.InputError, match="another process"):
        samv.train(DATA, tmp_path / "run")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_only_what_would_be_a_formula_is_escaped(tmp_path):
    cells = ["=1+1", "@x", "+a", "-2+3", " =1", "-1", "+2.5", "-", "007", "a=b", "x\ry"]
    write_csv(pd.DataFrame({"=head": cells, "n": -1.5}), tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert back["'=head"].tolist() == [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert set(back["n"]) == {"-1.5"}

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from samv_data import InputError, MultiViewData
from samv_data.dataset import stored_views
from samv_data.stacking import stack_rows
from samv_data.view import as_view


def stack(first, second):
    parts = {"train": MultiViewData({"v": first}, ["a", "b"]), "test": MultiViewData({"v": second}, ["c", "b"])}
    return stack_rows(parts, None)


def test_columns_categories_and_classes_are_matched_by_name():
    data = stack(pd.DataFrame({"x": [1, 2], "site": ["n", "s"]}), pd.DataFrame({"site": ["e", "n"], "x": [3, 4]}))
    assert data.views["v"].to_dict("list") == {"x": [1, 2, 3, 4], "site": ["n", "s", "e", "n"]}
    assert data.classes[data.y].tolist() == ["a", "b", "c", "b"]


def test_the_columns_of_sparse_views_are_matched_by_name_too():
    view = as_view("v", scipy.sparse.csr_array([[1, 0], [0, 2]]))
    data = stack(replace(view, columns=("x", "y")), replace(view, columns=("y", "x")))
    assert data.views["v"].toarray().tolist() == [[1, 0], [0, 2], [0, 1], [2, 0]]


def test_each_part_may_have_its_own_tokens_and_padding():
    assert stack([["a"], ["b", "c"]], [["c", "d", "e"], None]).views["v"].tolist() == [
        ["a"],
        ["b", "c"],
        ["c", "d", "e"],
        [],
    ]


def test_integers_too_large_for_float32_stay_exact_for_reading_as_tokens():
    large = np.array([[20000001, 20000002], [20000003, 5]])
    assert stored_views(stack(large, np.ones((2, 2), int)))["v"].exact[:2].tolist() == large.tolist()


@pytest.mark.parametrize(
    ("second", "message"), [(np.ones((2, 3)), "differ in width"), (pd.DataFrame({"z": [1, 2]}), "same columns")]
)
def test_parts_that_do_not_fit_together_are_refused(second, message):
    with pytest.raises(InputError, match=message):
        stack(pd.DataFrame({"x": [1, 2]}), second)

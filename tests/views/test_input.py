import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from samv_data.dataset import schema_of, stored_views
from samv_data.kinds import as_kind
from samv_data.stacking import stack_rows
from samv_keras.model.rows import input_rows
from samv_keras.runs.trained_rows import row_hashes
from tests.helpers import tiny_model
from tests.views.shaped import make_shaped, shaped_data

NAN = np.nan
STEPS = [np.array([[1, 2], [3, 4], [5, 6]]), None, np.array([[7, 8]])]
PADDED = np.array([[[1, 2], [3, 4], [5, 6]], [[NAN] * 2] * 3, [[7, 8], [NAN] * 2, [NAN] * 2]])


def view_of(given):
    return stored_views(samv.MultiViewData({"x": given}))["x"]


@pytest.mark.parametrize(
    "given",
    [
        STEPS,
        PADDED,
        tuple(STEPS),
        pd.Series(STEPS),
        np.fromiter(STEPS, object),
        [STEPS[0].tolist(), [], STEPS[2].tolist()],
        [pd.DataFrame(STEPS[0], columns=["a", "b"]), NAN, pd.DataFrame(STEPS[2], columns=["a", "b"])],
    ],
)
def test_every_way_to_give_sequences_is_the_same_padded_array(given):
    view = view_of(given)
    np.testing.assert_array_equal(view.values, PADDED)
    assert (view.kind, view.present.tolist()) == ("sequence", [True, False, True])


@pytest.mark.parametrize(
    ("given", "kind", "shape"),
    [
        ([[1, 2], [3, 4]], "table", (2, 2)),
        ([["1", "2"], ["3", "4"]], "table", (2, 2)),
        (pd.Series([np.ones(3), None]), "table", (2, 3)),
        ([[0.5, 2], [3.0]], "sequence", (2, 2, 1)),
        ([[0.5, None, 1], [3.0]], "sequence", (2, 3, 1)),
        (pd.DataFrame({"only": [["a", NAN], ["b", "c"]]}), "tokens", (2, 2, 1)),
        ([[5, 2], [3]], "tokens", (2, 2, 1)),
        ([["a", "b"], ["c", "a"]], "tokens", (2, 2, 1)),
        ([np.ones((4, 5, 3)), None], "image", (2, 4, 5, 3)),
    ],
)
def test_the_kind_follows_from_the_samples_and_survives_a_round_trip(given, kind, shape):
    view = view_of(given)
    again = view_of(view.table())
    assert (view.kind, view.values.shape, again.kind, again.categories) == (kind, shape, kind, view.categories)
    np.testing.assert_array_equal(again.values, view.values)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([np.ones((3, 2)), np.ones((4, 3))], r"sample 1 has shape \(3, 2\) and sample 2 \(4, 3\)"),
        ([np.ones((4, 4, 1)), np.ones((5, 4, 1))], "Images must have one size"),
        ([[1.5, "red"], [2.5, "blue"]], "pass a DataFrame"),
        ([["1.5", ""], ["2.5", "3"]], "pass a DataFrame"),
        (pd.DataFrame({"a": [[1], [2]], "b": [1, 2]}), "Column 'a' of view 'x' holds lists"),
        ([[1, 2], "three"], "sample 2 is 'three'"),
        ([[[1, 2], [3]], [[4, 5]]], "steps of sample 1 differ"),
        ([np.ones((2, 1)), np.full((3, 1), np.inf)], "infinite value.*row 2"),
        ([np.ones((2, 1)), np.full((3, 1), 1j)], "not real numbers"),
        ([np.full((2, 1), "a"), np.full((3, 1), "b")], "not real numbers"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], "differ in their columns"),
        ([np.ones((10**6, 1)), *[np.ones((1, 1))] * 2001], "past 2 billion"),
        (np.ones((2, 2, 2, 2, 2)), "height, width, channels"),
    ],
)
def test_samples_that_do_not_fit_together_are_refused_with_the_cause(given, message):
    with pytest.raises(samv.InputError, match=message):
        view_of(given)


def test_tokens_are_matched_by_their_text_whatever_the_form_of_new_rows():
    schema = schema_of(samv.MultiViewData({"x": [[30, 7], [100]]}))
    assert schema.views[0].categories == {"token": ("7", "30", "100")}
    for given in ([[100, 5], [7]], [["100", "five"], ["7"]], np.array([[100, 5], [7, NAN]])):
        np.testing.assert_array_equal(input_rows(schema, {"x": given}).views["x"].values[:, :, 0], [[2, -1], [0, NAN]])
    np.testing.assert_array_equal(input_rows(schema, {"x": [[30, 30]]}).views["x"].values, [[[1], [1]]])


@pytest.mark.parametrize("tokens", [["038", "250.00", "38"], [20000000, 20000001, 123456789]])
def test_tokens_that_look_like_numbers_keep_their_codes_in_a_request_of_one_sample(tokens):
    schema = schema_of(samv.MultiViewData({"x": [tokens, tokens[:1]]}))
    rows = input_rows(schema, samv.MultiViewData({"x": [tokens, tokens]})[1:])
    assert rows.views["x"].values.ravel().tolist() == [0, 1, 2]
    with pytest.warns(UserWarning, match="no view at all"):
        assert not input_rows(schema, {"x": [[]]}).views["x"].present.any()


def test_zeros_that_look_like_padding_are_not_taken_for_tokens():
    with pytest.raises(samv.InputError, match="padded with zeros"):
        tiny_model(
            samv.MultiViewData({"x": np.array([[0, 0, 4], [0, 2, 1], [3, 1, 2]])}, [0, 1, 0]), view_kind="tokens"
        )


@pytest.mark.parametrize("rows", [1, 3])
def test_a_new_file_s_samples_are_the_rows_of_its_tokens(rows, tmp_path):
    schema = schema_of(samv.MultiViewData({"x": [[1, 2], [3]], "wide": np.ones((2, 8))}))
    np.savez(tmp_path / "new.npz", x=np.ones((rows, 8)), wide=np.ones((rows, 8)))
    assert [np.shape(view) for view in samv.load_views(tmp_path / "new.npz", schema=schema).views.values()] == [
        (rows, 8)
    ] * 2


def test_channels_are_matched_by_name():
    frames = [pd.DataFrame({"x": [1, 2], "y": [3, 4]}), pd.DataFrame({"x": [5], "y": [6]})]
    rows = input_rows(schema_of(samv.MultiViewData({"v": frames})), {"v": [frames[1][["y", "x"]]]})
    assert rows.views["v"].values.tolist() == [[[5, 6]]]
    first, second = samv.MultiViewData({"v": frames}), samv.MultiViewData({"v": [frames[1][["y", "x"]]]})
    both = stack_rows({"train": first, "validation": second}, None)
    assert stored_views(both)["v"].columns == ("x", "y") and both.views["v"][2].iloc[0].tolist() == [5, 6]
    assert stack_rows(
        {"train": both, "validation": samv.MultiViewData({"v": [[]]})}, None
    ).present.ravel().tolist() == [True] * 3 + [False]


def test_view_kind_reads_a_table_as_steps_and_three_axes_as_grey_images():
    views, y = make_shaped(absent=False)
    given = {"grey": views["photo"][..., 0], "curve": views["table"], "counts": [[3, 1], [2]] * 18}
    kinds = {"grey": "image", "curve": "sequence", "counts": "sequence"}
    model = tiny_model(samv.MultiViewData(given, y), view_kind=kinds)
    assert [view.shape for view in model.schema.views] == [(5, 6, 1), (None, 1), (None, 1)]
    np.testing.assert_array_equal(input_rows(model.schema, given).views["counts"].values[:2, :, 0], [[3, 1], [2, NAN]])
    with pytest.raises(samv.InputError, match=r"'x' must hold images.*holds a table"):
        as_kind("x", view_of(views["table"]), "image")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"motion": np.ones((36, 9, 3))}, r"shape \(steps, 2\), as in training, not \(steps, 3\)"),
        ({"photo": np.ones((36, 6, 5, 2))}, r"shape \(5, 6, 2\), as in training, not \(6, 5, 2\)"),
        ({"table": np.ones((36, 2, 3))}, "'table' must hold a table"),
        ({"motion": [["a"]] * 36}, "'motion' must hold sequences"),
    ],
)
def test_new_rows_of_another_shape_are_refused(changed, message):
    with pytest.raises(samv.InputError, match=message):
        input_rows(schema_of(shaped_data()), make_shaped()[0] | changed)


def test_padding_changes_neither_the_schema_nor_a_row_hash():
    data = shaped_data()
    longer = np.pad(data.views["motion"], ((0, 0), (0, 70), (0, 0)), constant_values=NAN)
    other = samv.MultiViewData(data.views | {"motion": longer}, data.y)
    assert schema_of(data) == schema_of(other)
    hashes = [row_hashes(input_rows(schema_of(data), rows)) for rows in (data, other)]
    assert hashes[0] == hashes[1] and len(set(hashes[0])) == len(data)


def test_files_hold_images_and_parts_with_their_own_padding(tmp_path):
    data, arrays = shaped_data(absent=False), {}
    for part, rows, steps in (("train", slice(24), 11), ("test", slice(24, None), 14)):
        motion = np.pad(data.views["motion"][rows], ((0, 0), (0, 3), (0, 0)), constant_values=NAN)[:, :steps]
        arrays |= {f"motion_{part}": motion, f"photo_{part}": data.views["photo"][rows], f"y_{part}": data.y[rows]}
    np.savez(tmp_path / "set.npz", **arrays)
    read = samv.load_views(tmp_path / "set.npz")
    np.testing.assert_array_equal(read.views["photo"], data.views["photo"])
    np.testing.assert_array_equal(read.views["motion"][:, :11], data.views["motion"])
    assert read.describe()["views"]["photo"]["shape"] == [5, 6, 2]

"""The quick ways to fit the teacher and to run the student give what the plain ways give."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import samv_keras as samv
from samv_keras.model.inference import compute_tensor
from samv_keras.model.rows import Rows, input_rows
from samv_keras.teacher import kernel_ridge
from samv_keras.training.projection import fit_projections, project_rows
from samv_keras.training.student import Student
from tests.helpers import call_eagerly, make_data, make_views, tiny_model


def student_of(model, data, views):
    return Student(model, fit_projections(model, input_rows(model.schema, data), views))


def test_the_student_has_as_many_weights_for_many_like_views_as_for_two():
    counts = []
    for names in ("ab", "abcdefg"):
        data = make_data(names=names)
        counts.append(len(student_of(tiny_model(data), data, list(names)).scores_model.weights))
    assert counts[0] == counts[1]


def test_the_student_keeps_the_order_of_views_in_several_stacks_and_in_none():
    views, y = make_views(names="abcd", absent=0.2)
    data = samv.MultiViewData(views, y)
    model = tiny_model(data, fusion="concat", encoder_units={"b": (5, 8), "*": (8,)})
    student = student_of(model, data, ["a", "b", "d"])
    assert list(student.stacks.values()) == [["a", "d"], ["b"]]
    inputs = student.inputs(project_rows(student.projections, input_rows(model.schema, data)))
    predictions = compute_tensor(student.network, student.network.predictions, Rows(inputs))
    np.testing.assert_allclose(predictions, call_eagerly(model, views | {"c": views["c"] * np.nan}), atol=1e-4)


@pytest.mark.parametrize(("ridge", "dtype"), [(0.01, "float32"), (2e-4, "float64")])
def test_a_large_kernel_is_solved_in_float32_only_where_that_is_accurate(ridge, dtype, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "MIN_ROWS_FOR_FLOAT32", 100)
    x = np.random.default_rng(0).normal(size=(400, 3))
    kernel, targets = rbf_kernel(x).astype("float32"), np.sin(x)
    dual, *_ = kernel_ridge.fit_kernel_ridge(kernel, targets, np.ones(400), np.arange(400), [ridge])
    with_intercept = kernel.astype("float64") + 1
    expected = np.linalg.solve(with_intercept + ridge * np.eye(400), targets)
    assert dual.dtype == dtype
    np.testing.assert_allclose(with_intercept @ dual, with_intercept @ expected, atol=1e-3)

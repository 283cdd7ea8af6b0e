import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import samv_keras as samv
from samv_keras.model.inference import predict_rows
from samv_keras.model.rows import input_rows
from samv_keras.training import teacher
from samv_keras.training.axes import as_points, fit_axes
from samv_keras.training.distillation import fit_teacher, student_rows
from samv_keras.training.mixing import as_if_new, mixed_rows
from samv_keras.training.student import Student
from tests.helpers import call_eagerly, make_data, make_views, tiny_model


def points_of(model, train, *others):
    axes = fit_axes(model, input_rows(model.schema, train))
    return axes, *(as_points(axes, input_rows(model.schema, data)) for data in (train, *others))


@pytest.mark.parametrize("size", [1, 3])
def test_left_out_scores_are_those_of_a_ridge_refitted_without_the_group(size, monkeypatch):
    monkeypatch.setattr(teacher, "RIDGES", (0.3,))
    random = np.random.default_rng(size)
    kernel, targets = rbf_kernel(random.normal(size=(18, 3))), random.normal(size=(18, 2))
    weights, groups = random.uniform(0.5, 2, 18), random.permutation(18) // size
    _, scores = teacher._fit_member(kernel, targets, weights, groups)
    for group in set(groups):
        kept = groups != group
        ridge = KernelRidge(0.3, kernel="precomputed").fit(kernel[kept][:, kept] + 1, targets[kept], weights[kept])
        np.testing.assert_allclose(scores[~kept], ridge.predict(kernel[~kept][:, kept] + 1), atol=1e-9)


def test_kernels_along_the_axes_are_those_of_the_whole_wide_view():
    train, new = make_data(rows=12, names="z", width=40), make_data(rows=5, names="z", width=40, seed=1)
    model = tiny_model(train)
    _, known, other = points_of(model, train, new)
    a, b = (np.asarray(model.get_layer("z_scaling")(data.views["z"])[0])[:, :40] / 3 for data in (new, train))
    gaussian, linear, *_ = teacher.kernels(other, known)
    np.testing.assert_allclose(gaussian, rbf_kernel(a, b, gamma=0.5), atol=1e-5)
    np.testing.assert_allclose(linear, a @ b.T, atol=1e-5)


def test_a_teacher_that_can_learn_only_the_patient_is_unsure_when_groups_are_given():
    random, patients = np.random.default_rng(0), np.arange(120) // 4
    view = random.normal(size=(30, 50))[patients] + 0.1 * random.normal(size=(120, 50))
    confidence = []
    for groups in (None, patients):
        data = samv.MultiViewData([view], random.permutation(np.arange(30) % 2)[patients], groups=groups)
        fitted, _, _ = fit_teacher(tiny_model(data), data, None, None, random)
        confidence.append(np.mean((fitted.left_out @ fitted.mixture[0]).argmax(axis=1) == fitted.y))
    assert confidence[0] == 1
    assert confidence[1] < 0.75


def test_a_row_as_if_new_is_its_projection_on_the_other_rows():
    view = np.random.default_rng(0).poisson(0.2, (10, 200))
    data = samv.MultiViewData([view], np.arange(10) % 2)
    _, points = points_of(tiny_model(data), data)
    rows, moved = points.coordinates[0][0], as_if_new(points)
    projection = np.linalg.lstsq(rows[1:].T, rows[0])[0] @ rows[1:]
    np.testing.assert_allclose(moved.coordinates[0][0][0], projection, atol=0.01)
    np.testing.assert_allclose(moved.squares(0, 0), points.squares(0, 0), atol=1e-5)


def test_mixed_rows_keep_a_view_and_invent_none():
    views, y = make_views(absent=0.3)
    views["a"][~np.isnan(views["z"][:, 0])] = np.nan
    data = samv.MultiViewData(views, y)
    mixed = mixed_rows(points_of(tiny_model(data), data)[1], 500, np.random.default_rng(0))
    assert mixed.present.any(axis=1).all()
    assert not (mixed.present[:, 0] & mixed.present[:, 1]).any()
    assert np.array_equal(mixed.coordinates[1][2].any(axis=1), mixed.present[:, 2])


@pytest.mark.parametrize("options", [{}, {"scaling": {"a": "none"}}, {"second_scaling": False, "linear_path": False}])
def test_the_student_and_the_model_that_it_hands_back_answer_alike_on_new_rows(options):
    train, new = make_data(rows=9, width=20, absent=0.2), make_data(rows=7, width=20, absent=0.3, seed=1)
    model, random = tiny_model(train, **options), np.random.default_rng(0)
    axes, _, points = points_of(model, train, new)
    student = Student(model, axes)
    for weight in student.twin.trainable_weights:
        weight.assign(0.1 * random.normal(size=weight.shape))
    student.hand_back()
    np.testing.assert_allclose(
        call_eagerly(model, new), predict_rows(student.twin, student_rows(axes, points)), atol=1e-4
    )


def test_repeated_rows_with_wild_weights_can_be_solved():
    views, y = make_views(rows=6)
    data = samv.MultiViewData({name: np.tile(view, (100, 1)) for name, view in views.items()}, np.tile(y, 100))
    weights = np.where(np.arange(600) % 50, 1e-9, 1)
    fitted, _, _ = fit_teacher(tiny_model(data), data, None, weights, np.random.default_rng(0))
    assert np.isfinite(fitted.scores(fitted.points)).all()

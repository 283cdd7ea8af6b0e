import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import samv_keras as samv
from samv_keras.model.inference import predict_rows
from samv_keras.model.rows import Rows, input_rows, labelled_rows
from samv_keras.teacher import kernel_ridge, kernels
from samv_keras.teacher.synthetic import leave_one_out_rows, synthetic_rows
from samv_keras.training.projection import fit_projections, project_rows
from samv_keras.training.student import Student
from samv_keras.training.teaching import fit_teacher
from tests.helpers import call_eagerly, make_data, make_views, tiny_model


def project(model, train, *others):
    """The projections of the training rows, and then each data set along them."""
    projections = fit_projections(model, input_rows(model.schema, train), model.schema.names)
    return projections, *(project_rows(projections, input_rows(model.schema, data)) for data in (train, *others))


def fit(data, sample_weight=None):
    model = tiny_model(data)
    rows = labelled_rows(model.schema, data, sample_weight=sample_weight)
    return fit_teacher(model, rows, data.groups, None, np.random.default_rng(0))


@pytest.mark.parametrize("group_size", [1, 3])
def test_left_out_scores_are_those_of_a_ridge_refitted_without_the_group(group_size):
    rng = np.random.default_rng(group_size)
    kernel, targets = rbf_kernel(rng.normal(size=(18, 3))), rng.normal(size=(18, 2))
    weights, groups = rng.uniform(0.5, 2, 18), rng.permutation(18) // group_size
    _, scores, _ = kernel_ridge.fit_kernel_ridge(kernel, targets, weights, groups, [0.3])
    for group in set(groups):
        kept = groups != group
        ridge = KernelRidge(0.3, kernel="precomputed").fit(kernel[kept][:, kept] + 1, targets[kept], weights[kept])
        np.testing.assert_allclose(scores[~kept], ridge.predict(kernel[~kept][:, kept] + 1), atol=1e-9)


def test_kernels_along_the_axes_are_those_of_the_whole_wide_view():
    train, new = make_data(rows=12, names="z", width=40), make_data(rows=5, names="z", width=40, seed=1)
    model = tiny_model(train)
    _, projected_train, projected_new = project(model, train, new)
    a, b = (np.asarray(model.get_layer("z_scaling")(data.views["z"])[0])[:, :40] / 3 for data in (new, train))
    gaussian, linear, *_ = kernels.kernel_matrices(projected_new, projected_train)
    np.testing.assert_allclose(gaussian, rbf_kernel(a, b, gamma=0.5), atol=1e-5)
    np.testing.assert_allclose(linear, a @ b.T, atol=1e-5)


def test_a_teacher_that_can_learn_only_the_patient_is_unsure_when_groups_are_given():
    rng, patients = np.random.default_rng(0), np.arange(120) // 4
    view = rng.normal(size=(30, 50))[patients] + 0.1 * rng.normal(size=(120, 50))
    accuracies = []
    for groups in (None, patients):
        fitted = fit(samv.MultiViewData([view], rng.permutation(np.arange(30) % 2)[patients], groups=groups))
        scores = fitted.teacher.left_out_scores
        accuracies.append(np.mean(scores.argmax(axis=1) == fitted.train.y))
    assert accuracies[0] == 1
    assert accuracies[1] < 0.75


def test_a_left_out_row_is_its_projection_on_the_other_rows():
    view = np.random.default_rng(0).poisson(0.2, (10, 200))
    data = samv.MultiViewData([view], np.arange(10) % 2)
    _, projected = project(tiny_model(data), data)
    rows, left_out = projected.coordinates[0][0], leave_one_out_rows(projected)
    expected = np.linalg.lstsq(rows[1:].T, rows[0])[0] @ rows[1:]
    np.testing.assert_allclose(left_out.coordinates[0][0][0], expected, atol=0.01)
    np.testing.assert_allclose(left_out.squared_norms(0, 0), projected.squared_norms(0, 0), atol=1e-5)


def test_synthetic_rows_keep_a_view_and_invent_none():
    views, y = make_views(absent=0.3)
    views["a"][~np.isnan(views["z"][:, 0])] = np.nan
    data = samv.MultiViewData(views, y)
    synthetic = synthetic_rows(project(tiny_model(data), data)[1], 500, np.random.default_rng(0), project=None)
    assert synthetic.present.any(axis=1).all()
    assert not (synthetic.present[:, 0] & synthetic.present[:, 1]).any()
    assert np.array_equal(synthetic.coordinates[1][2].any(axis=1), synthetic.present[:, 2])


@pytest.mark.parametrize("options", [{}, {"scaling": {"a": "none"}}, {"second_scaling": False, "linear_path": False}])
def test_the_student_and_the_model_with_its_weights_predict_alike_on_new_rows(options):
    train, new = make_data(rows=9, width=20, absent=0.2), make_data(rows=7, width=20, absent=0.3, seed=1)
    model, rng = tiny_model(train, **options), np.random.default_rng(0)
    projections, _, projected = project(model, train, new)
    student = Student(model, projections)
    for weight in student.scores_model.trainable_weights:
        weight.assign(0.1 * rng.normal(size=weight.shape))
    student.copy_weights_back()
    (expected,) = predict_rows(student.network.submodel(student.network.predictions), Rows(student.inputs(projected)))
    np.testing.assert_allclose(call_eagerly(model, new), expected, atol=1e-4)


def test_repeated_rows_with_wild_weights_can_be_solved():
    views, y = make_views(rows=6)
    data = samv.MultiViewData({name: np.tile(view, (100, 1)) for name, view in views.items()}, np.tile(y, 100))
    fitted = fit(data, sample_weight=np.where(np.arange(600) % 50, 1e-9, 1))
    assert np.isfinite(fitted.teacher.scores(fitted.sources)).all()

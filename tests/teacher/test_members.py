"""The teacher's members, against independent answers."""

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

import samv_keras as samv
from samv_keras.model.rows import input_rows, labelled_rows
from samv_keras.teacher import kernel_ridge, nystrom, perceptron
from samv_keras.teacher.members import Labels
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.teacher.sparse_linear import fit_sparse_linear
from samv_keras.teacher.teacher import Teacher
from samv_keras.training.projection import project_rows
from samv_keras.training.student import Student
from samv_keras.training.teaching import fit_teacher
from tests.helpers import call_eagerly, tiny_model


def rows_of(x):
    no_columns = [np.zeros((len(x), 0), "float32")]
    x = x.astype("float32")
    return ProjectedRows([[x]], [[np.zeros(len(x), "float32")]], np.ones((len(x), 1), bool), no_columns, no_columns)


def numbers(y, weights=None, groups=None):
    weights = np.ones(len(y)) if weights is None else weights
    return Labels([y.reshape(len(y), -1)], ["squared_error"], weights, np.arange(len(y)) if groups is None else groups)


def classes(y):
    return Labels([np.eye(2)[y] - 0.5], ["cross_entropy"], np.ones(len(y)), np.arange(len(y)))


def test_landmarks_give_scikit_learns_nystroem_features_with_a_ridge(monkeypatch):
    monkeypatch.setattr(nystrom, "JITTER", 1e-5)
    monkeypatch.setattr(nystrom, "ROWS_PER_BLOCK", 32)
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200, 4)), rng.uniform(0.5, 1.5, 200)
    labels = numbers(np.sin(x[:, :2]), weights, groups=np.arange(200) // 5)
    duals, by_fold = nystrom.fit_on_landmarks(rows_of(x), labels, rows_of(x[:15]), ridges=[0.3])

    def kernel(a, b):
        return rbf_kernel(np.atleast_2d(a), np.atleast_2d(b), gamma=0.5).squeeze() + 1

    features = Nystroem(kernel, n_components=15).fit(x[:15]).transform(x)
    for dual, kept in [(duals[0], weights > 0), (by_fold[2][0], labels.folds != 2)]:
        ridge = Ridge(0.3, fit_intercept=False).fit(features[kept], labels.centred_targets[kept], weights[kept])
        np.testing.assert_allclose(kernel(x, x[:15]) @ dual, ridge.predict(features), atol=1e-4)


def fit_on_landmarks(rows, labels):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel_ridge, "MAX_EXACT_ROWS", 10)
        patch.setattr(nystrom, "MULTIPLICATIONS", 1)
        return kernel_ridge.KernelRidges(rows, labels)


def fit_perceptrons(rows, labels):
    return perceptron.Perceptrons(rows, labels, lambda rows: rows.coordinates[0], np.random.default_rng(0))


@pytest.mark.parametrize("fit", [kernel_ridge.KernelRidges, fit_on_landmarks, fit_perceptrons])
def test_members_learn_a_curve_and_their_left_out_scores_know_nothing_of_their_own_group(fit):
    rng, groups = np.random.default_rng(0), np.arange(1000) % 250
    x, new = rng.normal(size=(250, 4))[groups] / 2, rng.normal(size=(200, 4)) / 2
    curve, noise = np.abs(2 * x[:, 0]), rng.normal(size=250)[groups]
    members = fit(rows_of(x), numbers(np.c_[curve, noise], groups=groups))
    assert np.corrcoef(members.scores(rows_of(new))[:, 0, 0], np.abs(new[:, 0]))[0, 1] > 0.9
    assert np.corrcoef(members.left_out_scores[:, 0, 0], curve)[0, 1] > 0.9
    assert np.corrcoef(members.left_out_scores[:, 1, 0], noise)[0, 1] < 0.2


def test_the_networks_gradients_are_those_of_its_loss():
    rng = np.random.default_rng(0)
    x, y, z, weights = rng.normal(size=(7, 3)), rng.integers(3, size=7), rng.normal(size=(7, 1)), rng.random(7)
    labels = Labels([np.eye(3)[y] - 1 / 3, z], ["cross_entropy", "squared_error"], weights, np.arange(7))
    network = perceptron._Network([3], 4, rng)
    network.weights = [rng.normal(size=weight.shape) / 9 for weight in network.weights]
    gradients = network.gradients(x, np.ones((7, perceptron.UNITS)), labels)

    def loss(values, weight):
        weight[:] = values.reshape(weight.shape)
        scores = network.scores(x)
        log_likelihoods = scipy.special.log_softmax(scores[:, :3], axis=1)[np.arange(7), y]
        return np.mean(weights * (np.square(scores[:, 3] - z[:, 0]) / 2 - log_likelihoods))

    for weight, gradient in zip(network.weights, gradients, strict=True):
        expected = scipy.optimize.approx_fprime(weight.flatten(), loss, 1e-8, weight)
        np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-5)


def planted(rows, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, 2000)).astype("float32"), np.arange(rows) // 4 % 2
    x[:, :8] += 1.5 * y[:, None]
    return x, y


def test_a_sparse_model_finds_planted_columns_and_none_in_noise():
    x, y = planted(120, seed=0)
    model = fit_sparse_linear(x, classes(y))
    assert set(np.argsort(-model.coefficients[:, 1])[:8]) == set(range(8))
    assert roc_auc_score(y, fit_sparse_linear(x[:, 8:], classes(y)).left_out_scores[:, 1]) < 0.68


def test_the_teacher_and_its_student_can_use_planted_columns_outside_the_principal_axes():
    train, test = (samv.MultiViewData({"genes": x}, y) for x, y in (planted(80, seed=0), planted(200, seed=1)))
    model, rng = tiny_model(train), np.random.default_rng(0)
    fitted = fit_teacher(model, labelled_rows(model.schema, train), None, None, rng)
    projected = project_rows(fitted.projections, input_rows(model.schema, test))
    assert roc_auc_score(test.y, fitted.teacher.scores(projected)[:, 1]) > 0.97

    student = Student(model, fitted.projections)
    for weight in student.scores_model.trainable_weights:
        weight.assign(0.1 * rng.normal(size=weight.shape))
    student.copy_weights_back()
    inputs = {stack: view.values for stack, view in student.inputs(projected).items()}
    expected = student.network.submodel(student.network.predictions)(inputs)
    np.testing.assert_allclose(call_eagerly(model, test), expected, atol=1e-4)


class ColumnAsMember:
    def __init__(self, rows, column):
        self.column = column
        self.left_out_scores = self.scores(rows)

    def scores(self, rows):
        return rows.coordinates[0][0][:, self.column, None, None]


def test_where_the_best_member_cannot_judge_the_others_are_weighed_anew():
    y = np.random.default_rng(0).normal(size=300)
    y -= y.mean()
    rows = rows_of(np.c_[y, y / 2 + np.random.default_rng(1).normal(size=300) / 50])
    teacher = Teacher([ColumnAsMember(rows, 0), ColumnAsMember(rows, 1)], numbers(y))
    np.testing.assert_allclose(teacher.scores(rows_of(np.array([[1, 0], [np.nan, 1]])))[:, 0], [1, 2], atol=0.15)

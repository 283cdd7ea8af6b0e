import keras
import numpy as np
import pandas as pd
import pytest
import scipy.io
from ai_edge_litert.interpreter import Interpreter
from sklearn.base import clone

import samv_keras as samv
from samv_keras.evaluation.scoring import all_scores
from samv_keras.heads import head_for
from samv_keras.heads.base import LabelledPredictions
from tests.data.files import cell
from tests.export.cpp_loader import run_in_cpp
from tests.helpers import DISTILLED, FUSIONS, call_eagerly, estimator_options, tiny_model, without_report


def make_quantities(rows=100, seed=0, absent=0.0):
    """Each view shows the same two causes through noise. The targets differ in scale by a million."""
    random = np.random.default_rng(seed)
    causes = random.normal(size=(rows, 2))
    views = {name: (np.tile(causes, 2) + 0.2 * random.normal(size=(rows, 4))).astype("float32") for name in "zam"}
    for name in "za":
        views[name][random.random(rows) < absent] = np.nan
    return views, pd.DataFrame({"yield": 5e4 + 1e3 * causes[:, 0], "dose": 1e-3 * causes[:, 1]})


VIEWS, TARGETS = make_quantities(absent=0.2)
DATA, NEW = samv.MultiViewData(VIEWS, TARGETS), samv.MultiViewData(*make_quantities(seed=1, absent=0.2))


def test_scores_equal_those_worked_out_by_hand():
    data, predictions = (
        samv.MultiViewData([np.ones((4, 1))], [1.5, 2.5, 3.5, 4.5]),
        np.array([[1.5], [3.5], [2.5], [6.5]]),
    )
    scores = all_scores(LabelledPredictions.of(head_for(data.task.first), data.y, predictions))
    expected = {"rmse": 1.5**0.5, "mae": 1, "r2": 1 - 6 / 5, "spearman": 0.8}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["baseline"] == pytest.approx({"rmse": 1.25**0.5, "mae": 1, "r2": 0, "spearman": 0})


def test_plain_fit_learns_targets_of_any_scale_and_matches_them_by_name(tmp_path):
    model = tiny_model(DATA, learning_rate=0.02, dropout=0)
    model.fit(samv.MultiViewData(VIEWS, TARGETS.iloc[:, ::-1]), validation_split=0.2, epochs=60, verbose=0)
    assert list(model.schema.targets) == ["yield", "dose"]
    assert (np.abs(call_eagerly(model, NEW) - NEW.y).mean(axis=0) < 0.25 * NEW.y.std(axis=0)).all()
    model.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(
        call_eagerly(keras.models.load_model(tmp_path / "m.keras"), NEW), call_eagerly(model, NEW)
    )


@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_fusion_predicts_in_the_targets_units(fusion):
    plain, larger = (tiny_model(samv.MultiViewData(VIEWS, TARGETS * unit), fusion=fusion) for unit in (1, 64))
    np.testing.assert_allclose(call_eagerly(larger, NEW), 64 * call_eagerly(plain, NEW), rtol=1e-5, equal_nan=False)


def test_a_change_of_units_changes_the_predictions_in_just_that_way():
    estimator, y = samv.SAMVRegressor(**estimator_options(DISTILLED)), (TARGETS["dose"] * 1e3).to_numpy()
    plain, moved = (clone(estimator).fit(VIEWS, target).predict(NEW.views) for target in (y, 1000 * y + 1e6))
    assert np.corrcoef(plain, NEW.y[:, 1])[0, 1] > 0.9
    np.testing.assert_allclose(moved, 1000 * plain + 1e6, rtol=3e-7)


@pytest.mark.slow
@pytest.mark.extended
def test_a_folder_of_tables_trains_reports_and_exports(tmp_path):
    (tmp_path / "data").mkdir()
    labels = TARGETS.mask(TARGETS.index.to_numpy()[:, None] < [8, 3])  # Five more rows lack only the yield.
    for name, table in {
        **{name: pd.DataFrame(x).add_prefix(name) for name, x in VIEWS.items()},
        "labels": labels,
    }.items():
        table.rename("s{}".format).to_csv(tmp_path / "data" / f"{name}.csv", index_label="id")
    data = samv.load_views(tmp_path / "data", label="yield,dose")
    with pytest.warns(UserWarning, match="3 of 100 samples have no label"):
        run = samv.train(data, tmp_path / "run", cv=2, **DISTILLED)
    assert run.metrics["cv"]["samples"] == 97
    assert min(scores["r2"] for scores in run.metrics["cv"]["by_target"].values()) > 0.8
    assert list(run.predict(run.read(tmp_path / "data"))) == ["id", "yield", "dose"]
    assert "Residuals" in (run.path / "report.html").read_text(encoding="utf-8")

    inputs = {name: np.asarray(view) for name, view in data.views.items()}
    version, file = samv.export_saved_model(run.model, tmp_path / "s"), samv.export_tflite(run.model, tmp_path / "m")
    served = run_in_cpp(version, "serving_default", inputs)
    for predictions in (served, Interpreter(str(file.path)).get_signature_runner("serving_default")(**inputs)):
        assert set(predictions) == {"predictions", "attention", "trust"}
        assert (np.abs(predictions["predictions"] - call_eagerly(run.model, data)) < 1e-4 * DATA.y.std(axis=0)).all()


@without_report()
def test_a_search_and_a_comparison_take_lower_errors_as_better(tmp_path):
    data, options = samv.MultiViewData(VIEWS, TARGETS["yield"]), DISTILLED | {"learning_rate": 1e-9, "metric": "rmse"}
    space = {"learning_rate": [1e-9, 0.01], "attention_units": None, "batch_size": None, "schedule": None}
    run = samv.tune(data, tmp_path / "search", trials=2, folds=1, space=space, **options)
    assert run.model.config.learning_rate == 0.01
    errors = samv.compare(data, tmp_path / "c", ["linear", "svm", "boosting", "guess"], cv=2, **options).summary["rmse"]
    assert errors["linear"] < 200 and errors["svm"] < 400 and errors["boosting"] < 600 and errors["guess"] > 800


def test_what_the_labels_are_taken_for():
    def made(y, **options):
        return samv.MultiViewData([np.arange(len(y))], y, **options)

    ages = np.random.default_rng(0).integers(20, 90, 100)
    assert len(made(np.arange(1600.0) // 16).classes) == 100
    assert len(made(ages + 0.5).targets) == len(made(ages, task="regression").targets) == 1
    assert made([0.5, 1.5] * 5, task="classification").classes.tolist() == [0.5, 1.5]
    for use in (samv.build_model, samv.MultiViewData.split):
        with pytest.raises(samv.InputError, match="classes or a quantity"):
            use(made(ages))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.full(100, 2.5), {}, "is constant"),
        (np.r_[np.inf, np.arange(99) / 7], {}, "infinite.* row 1"),
        (np.full(100, np.nan), {}, "no labels"),
        (["low", "high"] * 50, {}, "must hold numbers"),
        (TARGETS, {"class_weight": "balanced"}, "for classes"),
        (TARGETS, {"metric": "auroc"}, "metric for regression"),
    ],
)
def test_bad_targets_are_refused(y, options, message):
    with pytest.raises(samv.InputError, match=message):
        tiny_model(samv.MultiViewData(VIEWS, y, task="regression"), **options)


def test_targets_read_alike_from_every_layout(tmp_path):
    views, targets = make_quantities(rows=30)
    wide = pd.concat([pd.DataFrame(x).add_prefix(f"{name}_") for name, x in views.items()], axis=1)
    wide.assign(target=targets["yield"]).to_csv(tmp_path / "one.csv", index=False)
    wide.assign(**targets).to_csv(tmp_path / "two.csv", index=False)
    scipy.io.savemat(tmp_path / "one.mat", {"X": cell(list(views.values())), "y": targets["yield"].to_numpy()})
    np.savez(tmp_path / "two.npz", **views, Y=targets.to_numpy())
    samv.MultiViewData(views, targets).tfds_builder("two", tmp_path).download_and_prepare()
    cases = [("one.csv", {}), ("one.mat", {}), ("two.csv", {"label": ["yield", "dose"]}), ("two.npz", {"label": "Y"})]
    for name, options in cases:
        data = samv.load_views(tmp_path / name, **options)
        np.testing.assert_allclose(data.y, targets["yield"] if "one" in name else targets)
        assert [view.shape[1] for view in data.views.values()] == [4, 4, 4]
    data = samv.load_views(f"tfds:{next((tmp_path / 'two').iterdir())}")
    np.testing.assert_allclose(np.sort(data.y, axis=0), np.sort(targets, axis=0), rtol=1e-6)

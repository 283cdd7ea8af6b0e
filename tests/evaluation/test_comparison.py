import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import samv_keras as samv
from tests.helpers import DISTILLED, make_data, make_views

DATA = make_data()


def test_fusions_views_and_own_methods_meet_on_the_same_folds(tmp_path):
    views, y = make_views(names="za")
    data = samv.MultiViewData({"z": views["z"], "noise": make_views(names="za", seed=1)[0]["a"]}, y)
    methods = ["views", "tests.own_layers:GatedSum", "sklearn.naive_bayes:GaussianNB", "guess"]
    comparison = samv.compare(data, tmp_path, methods, cv=2, **DISTILLED)
    accuracy = comparison.summary["accuracy"]
    assert accuracy.index.tolist() == ["view:z", "view:noise", *methods[1:]]
    assert (accuracy > 0.8).tolist() == [True, False, True, True, False]

    folds = pd.read_csv(tmp_path / "folds.csv").pivot(index="fold", columns="method", values="accuracy")
    gaps = pd.read_csv(tmp_path / "differences.csv").set_index(["method", "against", "metric"])
    gap = gaps.loc["guess", "view:z", "accuracy"]
    assert gap["difference"] == pytest.approx((folds["guess"] - folds["view:z"]).mean())
    assert gap["low"] <= gap["difference"] <= gap["high"]


def test_a_stopped_comparison_carries_on_to_the_same_tables(tmp_path):
    def stop(stage, done, total, logs):
        if done == 4:
            raise KeyboardInterrupt

    uncut, seen = samv.compare(DATA, tmp_path / "uncut", ["linear", "svm"], cv=3), []
    with pytest.raises(KeyboardInterrupt):
        samv.compare(DATA, tmp_path / "cut", ["linear", "svm"], cv=3, progress=stop)
    samv.compare(DATA, tmp_path / "cut", ["linear", "svm"], cv=3, progress=lambda _, done, *__: seen.append(done))
    assert seen == [4, 5]
    for file in uncut.path.iterdir():
        assert file.read_bytes() == (tmp_path / "cut" / file.name).read_bytes()
    for data, methods, cv, message in (
        (make_data(seed=1), ["svm"], 3, "hash of the values"),
        (DATA, ["svm"], 4, "cv"),
        (DATA, {"svm": KNeighborsClassifier(3)}, 3, "the method 'svm'"),
    ):
        with pytest.raises(samv.InputError, match=message):
            samv.compare(data, uncut.path, methods, cv=cv)


def test_a_name_stays_text_in_every_table(tmp_path):
    samv.compare(DATA, tmp_path, {"=a|b_<i>": "guess", r"\input{x} 5% &": "guess"}, cv=2)
    assert "'=a|b_<i>" in (tmp_path / "summary.csv").read_text()
    assert r"| =a\|b\_\<i\> |" in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\} 5\% \& &" in (tmp_path / "summary.tex").read_text()
    for name in ("report.html", "scores.svg", "differences.svg"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "=a|b_&lt;i&gt;" in text and "<i>" not in text


@pytest.mark.parametrize(
    ("method", "message"),
    [("men", "Did you mean 'mean'"), ("view:q", "Unknown view"), ("none:Thing", "Cannot import"), (3, "estimator")],
)
def test_a_bad_method_is_refused_before_anything_is_written(method, message, tmp_path):
    with pytest.raises(samv.InputError, match=message):
        samv.compare(DATA, tmp_path / "c", ["linear", method])
    assert not list(tmp_path.iterdir())

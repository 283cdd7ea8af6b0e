import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from samv_keras.evaluation.attribution import integrated_gradients
from samv_keras.model.inference import compute_tensor
from samv_keras.model.rows import input_rows
from tests.helpers import DISTILLED, make_data, tiny_model


def planted(rows=240):
    """The class is in two columns of one view, and in one of another."""
    random, y = np.random.default_rng(0), np.arange(rows) % 2
    views = {name: pd.DataFrame(random.normal(size=(rows, 12))).add_prefix(name) for name in ("noise", "rna", "mi")}
    views["rna"][["rna3", "rna7"]] += np.outer(y, [1.6, -1.6])
    views["mi"]["mi5"] = 1000 * (views["mi"]["mi5"] + 1.2 * y)
    return samv.MultiViewData(views, np.array(["ill", "well"])[y], ids=[f"s{row}" for row in range(rows)])


DATA = planted()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return samv.load_run(samv.train(DATA, tmp_path_factory.mktemp("run"), cv=3, **DISTILLED).path)


def test_it_finds_the_planted_views_and_features(run):
    explanation = samv.explain(run, DATA)
    views, features = explanation.views, explanation.features.set_index("feature")
    assert views["worth"].idxmax() == "rna" and abs(views.loc["noise", "worth"]) < 0.04
    assert views["alone"].sort_values().index.tolist() == ["noise", "mi", "rna"]
    best = features.nlargest(3, "importance")
    assert set(best.index) == {"rna3", "rna7", "mi5"} and best["stability"].min() == 1
    assert (explanation.folds, explanation.samples) == (3, 240)
    np.testing.assert_allclose(explanation.attention.sum(axis=1), 1, atol=1e-5)


def test_a_sample_and_a_class_have_their_own_attention(run):
    model = run.model
    weights = compute_tensor(model.network, model.network.backbone.attention, input_rows(model.schema, DATA))
    one, ill = samv.explain(model, DATA, sample="s7"), samv.explain(model, DATA, label="ill")
    np.testing.assert_allclose(one.attention, weights[7], atol=1e-5)
    np.testing.assert_allclose(ill.attention, weights[DATA.y == 0].mean(axis=0), atol=1e-5)
    cosines = np.corrcoef(np.c_[weights[7], -weights[7]])
    assert one.hop_overlap == pytest.approx(cosines[np.triu_indices(3, 1)].mean(), abs=1e-5)
    for chosen in ({"sample": "s999"}, {"label": "cow"}):
        with pytest.raises(samv.InputError, match="Unknown"):
            samv.explain(model, DATA, **chosen)


def test_a_rows_effects_add_up_to_its_distance_from_the_mean_row():
    data = samv.MultiViewData(make_data().views, np.arange(60) / 7)
    model = tiny_model(data, second_scaling=False, fusion="mean")
    row, mean = data[:1], {name: view.mean(axis=0, keepdims=True) for name, view in data.views.items()}
    rows = [input_rows(model.schema, views) for views in (row, mean)]
    gap = np.subtract(*(compute_tensor(model.network, model.network.outputs[0].scores, each) for each in rows))
    effects = sum(attribution.signed.sum() for attribution in integrated_gradients(model, rows[0]))
    assert effects == pytest.approx(gap.item(), rel=0.1)


def test_with_no_labels_and_no_weights_the_rest_is_still_there():
    explanation = samv.explain(tiny_model(DATA, fusion="concat"), DATA.views)
    assert (
        explanation.attention is None
        and explanation.views["worth"].isna().all()
        and (explanation.views["shift"] > 0).all()
    )


def test_selection_keeps_the_planted_columns_and_reads_no_other():
    explanation = samv.explain(tiny_model(DATA, select_features={"rna": 2, "mi": 1, "noise": 1}), DATA).top()
    assert set(explanation["feature"][explanation["view"] != "noise"]) == {"rna3", "rna7", "mi5"}

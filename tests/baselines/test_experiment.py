"""`make paper`."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
import scipy.stats
from samv_keras.evaluation.folds import draw_folds

import samv_keras as samv
from benchmarks.reproduction import claims, fits, sets
from benchmarks.reproduction.__main__ import main, uncompiled
from benchmarks.reproduction.plan import QUICK, Fit, Plan
from benchmarks.reproduction.report import TITLES, write_report
from benchmarks.reproduction.results import Results
from samv_data import catalogue
from samv_keras.model.config import Config
from tests.baselines.planted import planted


def write_record(folder, runs):
    record = {"methods": {name: {"scores": [{"accuracy": one} for one in own]} for name, own in runs.items()}}
    (folder / "table").mkdir(parents=True)
    (folder / "table" / "comparison.json").write_text(json.dumps(record))


def test_the_quick_mode_runs_every_job(tmp_path):
    main(["--quick", "--out", str(tmp_path)])
    report, results = (tmp_path / "report.md").read_text(encoding="utf-8"), Results(tmp_path, QUICK)
    assert "not run" not in report and "nan" not in report
    assert (tmp_path / "figure2.png").read_bytes().startswith(b"\x89PNG")
    accuracy = results.accuracy("table", "made")
    assert accuracy.keys() == TITLES.keys()
    assert min(accuracy[name].mean() for name in ("mvnmf", "multinmf", "mvcc", "after_dics", "pipeline")) > 70
    overlap = results.measured("ablations", "made", "hop_overlap")
    assert np.less(overlap["penalty=1"], overlap["penalty=0"]).all()
    # Five fusions, our defaults and two ablations, twice. The other rows and the curves share those fits.
    assert len(list(tmp_path.glob("made/fits/network-*"))) == 16


def test_a_stopped_run_carries_on_at_the_fit_where_it_stopped(tmp_path, monkeypatch):
    arguments, calls = ["--quick", "--jobs", "table", "--methods", "multinmf", "--out"], []
    factorise = fits._factorisation

    def stopping(fit, parts, seed):
        calls.append((seed, fit.settings["consensus_weight"]))
        if len(calls) == 6:
            raise KeyboardInterrupt
        return factorise(fit, parts, seed)

    main([*arguments, str(tmp_path / "whole")])
    monkeypatch.setattr(fits, "_factorisation", stopping)
    with pytest.raises(KeyboardInterrupt):
        main([*arguments, str(tmp_path / "cut")])
    assert "| MultiNMF | not run |" in (tmp_path / "cut" / "report.md").read_text(encoding="utf-8")
    main([*arguments, str(tmp_path / "cut")])
    assert calls[6:] == [(1, 0.01), (1, 0.1), (1, 1)]
    assert (tmp_path / "cut" / "report.md").read_bytes() == (tmp_path / "whole" / "report.md").read_bytes()


def test_validation_rows_choose_the_setting(tmp_path, monkeypatch):
    def right_on_one_part(fit, parts, seed):
        held = zip(("validation", "test"), parts[1:], strict=True)
        return {name: np.eye(3)[(part.y + (name != fit.settings["right"])) % 3] for name, part in held}

    monkeypatch.setattr(fits, "_pipeline", right_on_one_part)
    method = fits.Fits(tmp_path).method("one", [Fit("pipeline", {"right": part}) for part in ("test", "validation")])
    for seed in (0, 1):  # Other rows are fitted anew.
        assert method.run(list(sets.made().split(seed=seed)), {"seed": 0}).metric("accuracy") == 0


@pytest.mark.parametrize("kind", ["mvnmf", "multinmf", "mvcc", "after_dics"])
def test_a_factorisation_reads_no_label_but_the_training_rows(kind):
    train, *held = samv.MultiViewData(*planted(noise=4)[:2]).split()
    relabelled = [samv.MultiViewData(part.views, (part.y + 1) % 3) for part in held]
    fit = Fit(kind, QUICK.smaller[kind])
    np.testing.assert_equal(*(fits._factorisation(fit, [train, *parts], 0) for parts in (held, relabelled)))


def test_the_table_takes_the_presets_as_they_are():
    methods = Plan().methods("table", "reuters", 5)
    assert [Config.of(**fit.settings) for fit in methods["attention"]] == [
        Config.of("reuters", pretrain_learning_rate=1e-3)
    ]
    searched = Plan(rates=(1e-4, 1e-5)).methods("table", "reuters", 5)["max"]
    assert [fit.settings["learning_rate"] for fit in searched] == [1e-4, 1e-5]
    assert [methods[name][0].settings["hops"] for name in ("attention", "hop_a_view")] == [2, 5]


def test_a_curve_is_the_tables_fit_only_if_that_cannot_stop_too_soon():
    assert Plan().methods("curves", "bbc", 4)["max"] == Plan().methods("table", "bbc", 4)["max"]
    (longer,) = Plan(curve_epochs={"bbc": 21}).methods("curves", "bbc", 4)["max"]
    assert (longer.settings["epochs"], longer.settings["patience"]) == (21, 21)


def test_a_network_on_a_shared_pretraining_is_the_one_that_train_makes(tmp_path):
    data, options = sets.made(), QUICK.smaller["network"] | {"pretrain_epochs": 1}
    methods = replace(QUICK, smaller={"network": options}).methods("table", "made", 2)
    own, parts = fits.Fits(tmp_path / "fits"), draw_folds(data, 1, 2, 0)[1].parts(data)
    with uncompiled():
        found = [own.method(name, methods[name]).run(parts, {"seed": 1}) for name in ("max", "attention")]
        run = samv.train(data, tmp_path / "run", "paper", seed=1, **options)
        np.testing.assert_allclose(found[1].answers, run.model.predict(parts[2], verbose=0), atol=1e-6)


def test_mvccs_runs_share_an_embedding_whose_rows_follow_each_split():
    data, fit, embeddings = sets.made(), Fit("mvcc", QUICK.smaller["mvcc"]), {}
    first, second = (list(data.split(seed=seed)) for seed in (0, 1))
    fits._factorised_once(fit, first, 0, embeddings)
    found = fits._factorised_once(fit, second, 1, embeddings)
    np.testing.assert_equal(found, fits._factorised_once(fit, second, 1, {}))
    assert len(embeddings) == 1 and np.mean(found["test"].argmax(axis=1) == second[2].y) > 0.8


def test_the_report_sets_ours_beside_the_published_and_judges_the_claim(tmp_path):
    runs = {"attention": [0.80, 0.82, 0.81], "max": [0.70, 0.72, 0.71], "mean": [0.60, 0.63, 0.61], "mvcc": [0.5]}
    runs["weighted_sum"] = [0.90, 0.93, 0.91]
    write_record(tmp_path / "cornell", runs)
    write_report(Results(tmp_path, Plan(sets=("cornell", "texas"), runs=3)))
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "| SAMVDPC | 81.0 ± 1.0 | not run |\n| *published* | *72.2 ± 4.9* | ? |" in report
    assert "| MVCC | not run | not run |" in report
    assert "| SAMVDPC | cornell | +8.8 | 4.9 |" in report and "| Max pooling | cornell |" not in report
    assert "on weighted_sum | contradicted |" in report and "| all |  | not run |" in report


def test_the_claim_over_all_sets_takes_each_sets_mean_as_one_figure(tmp_path):
    leads = {"bbc": 0.01, "cornell": 0.02, "texas": 0.06}
    for name, lead in leads.items():
        runs = {"attention": [0.5 + lead, 0.7 + lead]} | dict.fromkeys(("max", "mean", "weighted_sum"), (0.7, 0.5))
        write_record(tmp_path / name, runs)
    write_report(Results(tmp_path, Plan(sets=tuple(leads), runs=2)))
    low, high = scipy.stats.ttest_1samp([1, 2, 6], 0).confidence_interval()
    assert f"| all | +3 ({low:+.3g} to {high:+.3g}) on max;" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_the_verdicts_and_their_figures():
    above, across, below = [2, 1, 3], [1, -1, 3], [-2, -3, -1]
    found = [claims.verdict(gaps, 1) for gaps in ([above, above], [above, across], [above, below], [[0, 0, 0]])]
    assert found == ["holds", "not shown", "contradicted", "not shown"]
    assert claims.verdict([below], -1) == "holds"
    curves = np.array([[11, 2, 1.4, 1.2, 1, 1], [11, 9, 7, 1, 4, 1]])
    np.testing.assert_array_equal(claims.epochs_to_converge(curves), [3, 4])
    np.testing.assert_allclose(claims.jitter(curves), [0.4 / 3, 4])


def test_a_set_comes_from_the_folder_or_else_the_catalogue(tmp_path, monkeypatch):
    views, y, *_ = planted()
    scipy.io.savemat(tmp_path / "Texas.mat", {"X1": views["z"], "X2": views["a"], "y": y})
    monkeypatch.setenv("SAMV_DATA", "")
    monkeypatch.setattr(catalogue, "CATALOGUE", {})
    monkeypatch.setattr(catalogue, "fetch", lambda name: ([tmp_path / f"{name.title()}.mat"], ""))
    with pytest.raises(samv.InputError, match=r"\.mat file of texas"):
        sets.load("texas", tmp_path, tmp_path / "out")
    for folder in (None, tmp_path / "out" / "data"):
        np.testing.assert_array_equal(sets.load("texas", folder, tmp_path / "out").views["view2"], views["a"])


def test_yale_bs_checksum_is_that_of_the_published_file(real_data):
    content = (real_data / "benchmarks" / "yaleb_48x42" / "YaleB.mat").read_bytes()
    assert [hashlib.sha256(content).hexdigest()] == list(sets.YALE_B["files"].values())

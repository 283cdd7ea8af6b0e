"""The commands that train a model or use one."""

import json
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import samv_keras as samv
from tests.cli.running import samv_command
from tests.data.files import cell
from tests.helpers import LEAN_FLAGS, ROOT, make_views

SAMV = Path(sys.executable).with_name("samv")
SMALL = ["--set", "encoder_units=8", "--set", "head_units=8", "--set", "batch_size=36", "--set", "learning_rate=.05"]
VIEWS, Y = make_views()
IDS = ["=1+1", *(f"{row:03}" for row in range(1, 60))]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with the tables in data/, a run on them in run/, and what its training printed in train.txt."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "data").mkdir()
    for name, view in VIEWS.items():
        pd.DataFrame(view, IDS).add_prefix(name).to_csv(folder / "data" / f"{name}.csv", index_label="key")
    clinic = pd.DataFrame({"dx": np.array(["[red]ill", "so-so", "well"])[Y], "sex": ["f", "m"] * 30}, IDS)
    clinic.to_csv(folder / "data" / "clinic.csv", index_label="key")
    printed = samv_command("train", folder / "data", "--out", folder / "run", "--label", "dx", "--epochs", 30, *SMALL)
    (folder / "train.txt").write_text(printed)
    return folder


def test_train_prints_the_test_score(study):
    accuracy = json.loads((study / "run" / "metrics.json").read_text())["test"]["accuracy"]
    assert accuracy > 0.9
    assert re.search(
        rf"test +baseline *\nsamples .* 12 *\naccuracy +\S+ +\S+ +{accuracy:.1%}", (study / "train.txt").read_text()
    )


def test_predict_writes_the_predictions_that_evaluate_scores(study, tmp_path):
    data, run = study / "data", study / "run"
    scores = json.loads(samv_command("evaluate", run, data, "--json"))
    samv_command("predict", run, *(data / f"{name}.csv" for name in "maz"), "--out", tmp_path / "p.csv")
    table = pd.read_csv(tmp_path / "p.csv", dtype={"id": str})
    assert list(table) == ["id", "prediction", "probability_[red]ill", "probability_so-so", "probability_well"]
    assert table["id"].tolist() == ["'=1+1", *IDS[1:]]
    assert np.mean(table["prediction"] == pd.read_csv(data / "clinic.csv")["dx"]) == scores["accuracy"]
    assert "--overwrite" in samv_command("predict", run, data, "--out", tmp_path / "p.csv", status=2)


def assert_refused_and_unchanged(output, *arguments):
    content = output.read_bytes()
    assert "is an input" in samv_command(*arguments, output, "--overwrite", status=2)
    assert output.read_bytes() == content


@pytest.mark.parametrize("output", ["data/z.csv", "run/model.keras"])
def test_predict_never_replaces_its_input(study, output):
    assert_refused_and_unchanged(study / output, "predict", study / "run", study / "data", "--out")


@pytest.mark.parametrize("output", ["data/z.csv", "run/model.keras", "run/../run/run.json"])
def test_export_never_replaces_the_run_or_its_data(study, output):
    assert_refused_and_unchanged(study / output, "export", study / "run", "--tflite")


def test_export_never_replaces_the_rows_that_it_checks_on(study, tmp_path):
    new_data = shutil.copytree(study / "data", tmp_path / "new")
    (tmp_path / "link").symlink_to(new_data / "a.csv")
    assert_refused_and_unchanged(tmp_path / "link", "export", study / "run", "--data", new_data, "--tflite")


@pytest.mark.slow
def test_export_writes_both_formats_and_may_replace_an_earlier_export(study, tmp_path):
    run = shutil.copytree(study / "run", tmp_path / "run")
    tflite = run / "model.tflite"
    tflite.write_bytes(b"an earlier export")
    printed = samv_command(
        "export", run, "--saved-model", tmp_path / "s", "--tflite", tflite, "--quantize", "float16", "--overwrite"
    )
    assert "on 24 samples" in printed
    assert "accuracy changes by +0.0 percentage points" in printed
    assert tflite.read_bytes()[4:8] == b"TFL3"
    assert (tmp_path / "s" / "1" / "saved_model.pb").exists()


@pytest.mark.slow
@pytest.mark.extended
def test_the_export_script(study, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["export_run.py", str(study / "run"), str(tmp_path)])
    runpy.run_path(str(ROOT / "export" / "export_run.py"), run_name="__main__")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.tflite", "serving"]


def test_explain_leaves_out_the_training_rows_and_writes_its_tables(study, tmp_path):
    data, run = study / "data", study / "run"
    assert "explains 24 of the 60 samples" in samv_command("explain", run, data, "--out", tmp_path)
    assert set(pd.read_csv(tmp_path / "features.csv")["feature"]) > {"z0", "a3", "m1"}
    assert json.loads(samv_command("explain", run, data, "--class", "well", "--json"))["samples"] == 8


def test_bad_input_gets_one_message(study, tmp_path):
    run = study / "run"
    out = tmp_path / "out"
    file = tmp_path / "d.mat"
    z, a, m = VIEWS.values()
    cases = [
        (["train", file], {"X": cell([z, a[:50]]), "y": Y}, "one row a sample"),
        (["train", file], {"X": cell([z, a]), "y": Y * 0}, "only one class"),
        (["train", file], {"X": cell([z, a * np.inf]), "y": Y}, "infinite"),
        (["train", file, "--set", "hop=2"], {"X": cell([z, a]), "y": Y}, "Did you mean 'hops'"),
        (["train", file, "--preset", "bcc"], {"X": cell([z, a]), "y": Y}, "Did you mean 'bbc'"),
        (["predict", run, file], {"z": z, "a": a, "m": m[:, :3]}, "View 'm' must have 4 columns"),
        (["predict", run, file], {"z": z, "a": a, "q": m}, "Unknown view 'q'"),
        (["predict", tmp_path, file], {"z": z}, "is not a run"),
    ]
    for arguments, variables, message in cases:
        scipy.io.savemat(file, variables)
        assert message in samv_command(*arguments, "--out", out, status=2).splitlines()[-1]
        assert list(tmp_path.iterdir()) == [file]
    assert "--preset" in samv_command("train", file, "--out", out, "--prest", "bbc", status=2)


@pytest.mark.slow
def test_ctrl_c_keeps_the_best_model_and_nothing_but_progress_reaches_stderr(study, tmp_path):
    command = [SAMV, "train", study / "data", "--label", "dx", "--out", tmp_path / "run", *SMALL, *LEAN_FLAGS]
    command += ["--epochs", "1000000", "--set", "patience=1000000", "--set", "distill_epochs=0"]
    lines = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=allow_interrupts) as process:
        for line in process.stderr:
            lines.append(line)
            if "epoch 1 of" in line:
                break
        process.send_signal(signal.SIGINT)
        lines += process.stderr
    expected = ("Note:", "60 samples", "Warning: The test part is too small", "Training:")
    assert [line for line in lines if not line.startswith(expected)] == []
    assert process.returncode == 130
    run = samv.load_run(tmp_path / "run")
    assert run.metrics["interrupted"]
    best_accuracy = pd.read_csv(run.path / "history.csv")["val_accuracy"].max()
    assert run.metrics["validation"]["accuracy"] == pytest.approx(best_accuracy)


def allow_interrupts():
    """A background job would pass on that it ignores them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

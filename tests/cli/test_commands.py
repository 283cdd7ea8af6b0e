import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import samv_keras as samv
from samv_cli.app import main
from samv_cli.options import model_options
from tests.data.files import cell
from tests.helpers import ROOT, make_views, run_python

SAMV = Path(sys.executable).with_name("samv")
SMALL = ["--set", "encoder_units=8", "--set", "head_units=8", "--set", "batch_size=36", "--set", "learning_rate=.05"]
VIEWS, Y = make_views()
IDS = ["=1+1", *(f"{row:03}" for row in range(1, 60))]


@pytest.fixture
def samv_command(monkeypatch, capsys):
    """Runs the command in this process, and returns what it printed."""

    def run(*arguments, status=0):
        monkeypatch.setenv("SAMV_DEBUG", "1")
        monkeypatch.setattr(sys, "argv", ["samv", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "data").mkdir()
    for name, view in VIEWS.items():
        pd.DataFrame(view, IDS).add_prefix(name).to_csv(folder / "data" / f"{name}.csv", index_label="key")
    about = pd.DataFrame({"dx": np.array(["[red]ill", "so-so", "well"])[Y], "sex": ["f", "m"] * 30}, IDS)
    about.to_csv(folder / "data" / "clinic.csv", index_label="key")
    command = [SAMV, "train", folder / "data", "--out", folder / "run", "--label", "dx", "--epochs", "30", *SMALL]
    return folder, subprocess.run(command, capture_output=True, text=True, check=True)


def test_train_prints_a_summary_and_no_noise(study):
    folder, result = study
    accuracy = json.loads((folder / "run" / "metrics.json").read_text())["test"]["accuracy"]
    assert accuracy > 0.9
    assert re.search(rf"test +12 +{accuracy:.1%}", result.stdout)
    assert all(line.startswith(("Note:", "60 samples", "Distilling:")) for line in result.stderr.splitlines())


def test_inspect_evaluate_predict_and_export(study, samv_command, tmp_path):
    data, run = study[0] / "data", study[0] / "run"
    found = json.loads(samv_command("inspect", data, "--label", "dx", "--json"))
    assert (found["samples"], found["views"]["z"]["width"], found["classes"]["well"]) == (60, 4, 20)
    assert "[red]ill: 20" in samv_command("inspect", data, "--label", "dx")

    scores = json.loads(samv_command("evaluate", run, data, "--json"))
    samv_command("predict", run, *(data / f"{name}.csv" for name in "maz"), "--out", tmp_path / "p.csv")
    table = pd.read_csv(tmp_path / "p.csv", dtype={"id": str})
    assert list(table) == ["id", "prediction", "probability_[red]ill", "probability_so-so", "probability_well"]
    assert table["id"].tolist() == ["'=1+1", *IDS[1:]]
    assert np.mean(table["prediction"] == pd.read_csv(data / "clinic.csv")["dx"]) == scores["accuracy"]
    assert "--overwrite" in samv_command("predict", run, data, "--out", tmp_path / "p.csv", status=2)

    printed = samv_command(
        "export", run, "--saved-model", tmp_path / "s", "--tflite", tmp_path / "m.tflite", "--quantize", "float16"
    )
    assert "On 24 rows" in printed
    assert "accuracy changes by +0.0 points" in printed
    assert (tmp_path / "s" / "1" / "saved_model.pb").exists()


def test_explain_leaves_out_the_training_rows_and_writes_its_tables(study, samv_command, tmp_path):
    data, run = study[0] / "data", study[0] / "run"
    assert "From 24 of the 60 samples" in samv_command("explain", run, data, "--out", tmp_path)
    assert set(pd.read_csv(tmp_path / "features.csv")["feature"]) > {"z0", "a3", "m1"}
    assert json.loads(samv_command("explain", run, data, "--class", "well", "--json"))["samples"] == 8


def test_the_export_script(study, tmp_path):
    subprocess.run([sys.executable, ROOT / "export" / "export_run.py", study[0] / "run", tmp_path], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.tflite", "serving"]


def test_bad_input_gets_one_message(study, samv_command, tmp_path):
    run, out, file = study[0] / "run", tmp_path / "out", tmp_path / "d.mat"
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


def test_ctrl_c_keeps_the_best_model(study, tmp_path):
    command = [SAMV, "train", study[0] / "data", "--label", "dx", "--out", tmp_path / "run", *SMALL]
    command += ["--epochs", "1000000", "--set", "patience=1000000", "--set", "distill_epochs=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=allow_interrupts) as process:
        next(line for line in process.stderr if "epoch 1 of" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    run = samv.load_run(tmp_path / "run")
    assert (process.returncode, run.metrics["interrupted"]) == (130, True)
    assert run.metrics["validation"]["accuracy"] == pytest.approx(
        pd.read_csv(run.path / "history.csv")["val_accuracy"].max()
    )


def allow_interrupts():
    """A background job would pass on that it ignores them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_help_loads_no_tensorflow():
    code = (
        "import sys; sys.modules.update(tensorflow=None, keras=None, numpy=None); from samv_cli.app import main; main()"
    )
    assert "--preset" in re.sub(r"\x1b\[[\d;]*m", "", run_python(code, "train", "--help"))


def test_settings_become_values():
    settings = ["encoder-units=64,32", "hops=2", "penalty=1e-3", "dropout=.5", "fusion=mean", 'scaling={"a": "none"}']
    expected = [[64, 32], 2, 1e-3, 0.5, "mean", {"a": "none"}]
    assert list(model_options(settings).values()) == expected

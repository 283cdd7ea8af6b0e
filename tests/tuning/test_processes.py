"""Searches in processes of their own: killed, isolated, and launched without TensorFlow."""

import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from samv_keras.tuning import isolation
from tests.cli.running import samv_command
from tests.helpers import LEAN, LEAN_FLAGS, ROOT, TINY, make_data, make_views, without_report

pytestmark = pytest.mark.slow

SMALL = [f"--set={setting}" for setting in ("encoder_units=8", "head_units=8", "batch_size=32", "attention_units=4")]
QUICK = [*SMALL, *LEAN_FLAGS, "--set=distill_epochs=0", "--epochs", "3", "--folds", "1"]
SAMV = "from samv_cli.app import main; main()"
WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None;"


@pytest.fixture
def search(tmp_path):
    views, y = make_views()
    np.savez(tmp_path / "data.npz", **views, y=y)
    return [tmp_path / "data.npz", "--out", tmp_path / "search", *QUICK]


def statuses(folder):
    return pd.read_csv(folder / "trials.csv")["status"].tolist()


@pytest.mark.extended
@without_report()
def test_a_killed_search_carries_on_and_its_run_serves_the_other_commands(search, tmp_path):
    folder = tmp_path / "search"
    with subprocess.Popen([sys.executable, "-c", SAMV, "tune", *map(str, search), "--trials", "4"]) as process:
        while not (folder / "kerastuner" / "trial_0002" / "trial.json").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("kerastuner/trial_000[01]/trial.json")}
    assert "4 trials are in" in samv_command("tune", *search, "--trials", 4)
    assert statuses(folder) == ["completed"] * 4
    assert len(finished) == 2 and all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())

    assert "Wrote the TFLite model" in samv_command("export", folder, "--tflite", tmp_path / "model.tflite")
    samv_command("train", "--like", folder, "--out", tmp_path / "again")
    assert (tmp_path / "again" / "metrics.json").read_text() == (folder / "metrics.json").read_text()
    samv_command("train", search[0], "--out", tmp_path / "other", "--config", folder / "best_config.json")
    assert samv.load_run(tmp_path / "other").record["options"] == samv.load_run(folder).record["options"]


@pytest.mark.extended
def test_the_launcher_runs_a_search_on_jax_without_tensorflow(search, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_TENSORFLOW)
    environment = os.environ | {"KERAS_BACKEND": "jax", "PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}
    command = [sys.executable, ROOT / "tuning" / "launch.py", "--workers", "1", "--", *search, "--trials", "2"]
    command.append("--set=distill_epochs=1")
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    assert "Searching on cpu:0 (jax)" in result.stderr
    assert statuses(tmp_path / "search") == ["completed"] * 2
    assert len(list((tmp_path / "search" / "tensorboard").iterdir())) == 2


@pytest.mark.extended
def test_the_example_script_runs(search, tmp_path, monkeypatch, capsys):
    fixed = {"encoder_units": [[8]], "batch_size": 32, "attention_units": 4, "schedule": None}
    fixed |= {name: [value] for name, value in LEAN.items()} | {"head_units": 8}
    (tmp_path / "space.json").write_text(json.dumps(fixed))
    arguments = [search[0], tmp_path, "--space", tmp_path / "space.json", "--max-epochs", 2]
    monkeypatch.setattr(sys, "argv", ["search.py", *map(str, arguments)])
    runpy.run_path(ROOT / "tuning" / "search.py", run_name="__main__")
    assert "Test accuracy" in capsys.readouterr().out
    assert (tmp_path / "model.keras").exists()


@without_report()
@pytest.mark.extended
def test_trials_that_vary_the_network_run_in_a_child_whose_death_fails_only_one(tmp_path, monkeypatch):
    def die_with_two_hops(method, values, *arguments):
        return os._exit(9) if values["hops"] == 2 else isolation._call_in_child(method, values, *arguments)

    monkeypatch.setattr(isolation, "_call_in_child", die_with_two_hops)
    options = TINY | LEAN | {"batch_size": 32, "schedule": "constant", "learning_rate": 0.01, "epochs": 3}
    samv.tune(make_data(), tmp_path / "search", space={"hops": [2, 3]}, folds=1, **options)
    trials = pd.read_csv(tmp_path / "search" / "trials.csv")
    assert trials["status"].tolist() == ["completed", "failed"] and "process died" in trials["reason"][1]
    in_this_process = samv.train(make_data(), tmp_path / "run", **options).metrics["validation"]["accuracy"]
    assert trials["val_accuracy"][0] == pytest.approx(in_this_process)
    assert not multiprocessing.active_children()

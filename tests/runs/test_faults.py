"""Damaged files, interruptions and careless paths cost nothing that was there, and get a message."""

import json
import shutil

import numpy as np
import pytest

import samv_keras as samv
from samv_keras.runs import writing
from samv_keras.training import recipe
from tests.helpers import DISTILLED, STORED, make_data, tiny_config

DAMAGES = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: np.random.default_rng(0).bytes(len(content)),
    "another kind of file": lambda content: b"[1, 2]",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(STORED / "patients.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(STORED / "run-v3", tmp_path / "run")


def use_every_file(folder):
    run = samv.load_run(folder)
    run.held_out()
    _ = run.explanation
    samv.train(None, "again", like=run)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "name", ["run.json", "metrics.json", "split.csv", "explanation.json", "model.keras", "folds.json"]
)
def test_a_damaged_file_is_named(folder, name, damage):
    (folder / name).write_bytes(DAMAGES[damage]((folder / name).read_bytes()))
    with pytest.raises(samv.InputError, match=f"{name} is damaged"):
        use_every_file(folder)


@pytest.mark.parametrize("key", ["format_version", "preset", "source", "digest", "data", "cv"])
@pytest.mark.parametrize("is_removed", [True, False])
def test_a_record_that_lacks_an_entry_or_has_a_wrong_one_is_named(folder, key, is_removed):
    record = json.loads((folder / "run.json").read_text()) | {key: "two" if key == "format_version" else 1.5}
    if is_removed:
        del record[key]
    (folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(samv.InputError, match=r"run\.json is damaged"):
        samv.load_run(folder)


def test_a_missing_model_what_is_no_run_and_a_newer_run_are_told_apart(folder):
    (folder / "model.keras").unlink()
    with pytest.raises(samv.InputError, match=r"model\.keras is missing"):
        _ = samv.load_run(folder).model
    with pytest.raises(samv.InputError, match="is not a run"):
        samv.load_run(folder.parent)
    (folder / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(samv.InputError, match="Upgrade"):
        samv.load_run(folder)


@pytest.mark.parametrize("out", ["patients.csv", "run/../patients.csv", "link.csv", "run/split.csv", "run/model.keras"])
def test_predictions_never_replace_the_data_or_the_run(folder, out):
    (folder.parent / "link.csv").symlink_to("patients.csv")
    run, before = samv.load_run(folder), (folder.parent / out).read_bytes()
    with pytest.raises(samv.InputError, match="is an input"):
        run.predict(run.read("patients.csv"), out, overwrite=True)
    assert (folder.parent / out).read_bytes() == before


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("row_hashes", KeyboardInterrupt),
        ("measure_importance", KeyboardInterrupt),
        ("write_report", KeyboardInterrupt),
        ("measure_importance", MemoryError),
    ],
)
def test_an_interruption_after_training_keeps_the_model_and_its_scores(step, error, tmp_path, monkeypatch):
    def fail_once(*_, **__):
        monkeypatch.undo()
        raise error

    monkeypatch.setattr(writing, step, fail_once)
    with pytest.warns(UserWarning, match="no report"):
        samv.train(make_data(), tmp_path / "run", **DISTILLED)
    run = samv.load_run(tmp_path / "run")
    assert run.metrics["interrupted"] == (error is KeyboardInterrupt) and run.explanation is None
    assert run.evaluate(make_data().split()[2])["accuracy"] == run.metrics["test"]["accuracy"] > 0.9


def test_an_interruption_of_the_calibration_keeps_a_calibrated_model(monkeypatch):
    def interrupt_once(*_, **__):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "fit_calibration", interrupt_once)
    result = recipe.fit_recipe(make_data(), make_data(seed=1), tiny_config(**DISTILLED))
    assert result.interrupted and result.model.calibration["temperature"] != 1

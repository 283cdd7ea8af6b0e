import json
import subprocess
import sys

import pytest

import caption
import samv_keras as samv
import spans
import transduce
import translate
from seq2seq import training
from tests.helpers import ROOT


@pytest.mark.parametrize(
    ("experiment", "picture"),
    [(translate, "chain/alignment"), (caption, "hard/glances"), (transduce, "tree/parents"), (spans, "chain/weights")],
)
def test_the_quick_mode_runs_every_kind(experiment, picture, tmp_path, capsys):
    experiment.main(["--quick", "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    for kind in experiment.KINDS:
        assert f"\n| {kind} |" in printed and (tmp_path / kind / "test.txt").exists()
    assert (tmp_path / f"{picture}.png").stat().st_size > 1000


def test_the_command_learns_to_translate_its_users_files(tmp_path):
    for part, (count, seed) in {"train": (600, 0), "test": (20, 1)}.items():
        for side, lines in zip("st", translate.made(count, seed), strict=True):
            (tmp_path / f"{part}.{side}").write_text("".join(" ".join(line) + "\n" for line in lines))
    files = "--train train.s train.t --val train.s train.t --test test.s --attention additive --out out"
    small = "--width 32 --epochs 40 --dropout 0 --learning-rate 0.02"
    command = [sys.executable, ROOT / "examples" / "translate.py", *f"{files} {small}".split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert (tmp_path / "out" / "test.txt").read_text() == (tmp_path / "test.t").read_text()


def test_a_stopped_run_carries_on_to_the_same_end_and_a_changed_one_is_refused(tmp_path, monkeypatch):
    def run(name, *more):
        spans.main(["--quick", "--attention", "softmax", "--epochs", "3", "--out", str(tmp_path / name), *more])
        return [epoch["val_loss"] for epoch in json.loads((tmp_path / name / training.RECORD).read_text())["epochs"]]

    def stop_at_the_second(path, text, write=training.write_atomically):
        if len(json.loads(text)["epochs"]) == 2:
            raise KeyboardInterrupt
        write(path, text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "write_atomically", stop_at_the_second)
        run("stopped")
    assert run("stopped") == pytest.approx(run("whole"), abs=1e-6)
    with pytest.raises(samv.InputError, match="seed was 0, and is now 1"):
        run("stopped", "--seed", "1")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "test.txt").write_text("mine")
    with pytest.raises(samv.InputError, match="nothing is overwritten"):
        run("mine")

"""Each tutorial runs, with a smaller network and fewer folds, and prints what its page holds."""

import itertools
import re
from contextlib import nullcontext

import pytest

from tests.helpers import EXTENDED, LEAN_FLAGS, ROOT, without_report
from tests.tutorials import link_cohorts, rerun

PAGES = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
SMALL = [f"--set={setting}" for setting in ("encoder_units=8", "head_units=8", "attention_units=4")]
SMALL += ["--set=distill_epochs=4", "--set=learning_rate=0.01"]  # Enough to classify the easy cases.
SMALL += [flag for flag in LEAN_FLAGS if "trust" not in flag]  # The pages show what the trust scores find.

# These vary with the processor, and with the smaller settings.
FIGURE = re.compile(r"[-+]?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)")
VARYING_COUNT = re.compile(r"\d+(?= epochs)|(?<=suspects\.csv\): )\d+|(?<=q below 0\.1: )\d+|[\d.]+ [kM]B")
TABLE_CELL = re.compile(r"(?<!\S)\d+(?!\S)")
MARKER_ROW = re.compile(r"\S+ .+ (up|down)( #)+")
FEATURE_ROW = re.compile(r"^(\w+) \w+ #$")
ROWS_OF_ANY_NUMBER = ("a marker", "# #% #% to #%")  # The second is a panel.


def made_smaller(arguments):
    """With --like, a run takes the settings of the earlier one."""
    trains = arguments[0] in ("train", "compare") and "--like" not in arguments
    return arguments + SMALL * trains + ["--cv=2x1"] * ("--cv" in arguments)


def without_figures(page):
    """The page's lines, less the scores, the features that they rank first, and the spaces that align a table."""
    lines = []
    for line in page.splitlines():
        if FIGURE.search(line) and "  " in line.strip():  # In a table of scores, one that is 0 has no decimals.
            line = TABLE_CELL.sub("#", line)
        line = " ".join(FIGURE.sub("#", VARYING_COUNT.sub("#", line)).split())
        lines.append("a marker" if MARKER_ROW.fullmatch(line) else FEATURE_ROW.sub(r"\1 feature #", line))
    return [kept for line, run in itertools.groupby(lines) for kept in ([line] if line in ROWS_OF_ANY_NUMBER else run)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [PAGES[0], *(pytest.param(path, marks=EXTENDED) for path in PAGES[1:])], ids=lambda path: path.stem
)
def test_a_tutorial_prints_what_its_page_holds(path, tmp_path, monkeypatch, request):
    if path.stem == "omics":
        link_cohorts(request.getfixturevalue("real_data"), tmp_path)
        monkeypatch.setattr("samv_keras.evaluation.panel.SIZES", (5,))
    monkeypatch.setattr("samv_keras.plots.files.Plot.render", lambda *_: b"")  # Slow, and no page shows a plot.
    monkeypatch.chdir(tmp_path)
    page = path.read_text(encoding="utf-8")
    with without_report() if path.stem == "serving" else nullcontext():  # That page shows no result of training.
        rewritten = rerun(page, made_smaller)
    assert without_figures(rewritten) == without_figures(page)


def test_only_the_figures_are_left_out_of_the_comparison():
    page = "150 samples, 1 view\nAUROC  0.919  0.818 to 1.000\nTraining took 7 epochs."
    assert without_figures(page) == without_figures(
        "150 samples, 1 view\nAUROC  0.5  0 to 1e-05\nTraining took 2 epochs."
    )
    for old, new in (
        ("150", "149"),
        ("AUROC", "AUPRC"),
        (" to ", " - "),
        ("  0.919", ""),
        ("Training took", "took Training"),
    ):
        assert without_figures(page) != without_figures(page.replace(old, new))

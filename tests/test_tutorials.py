import io
import itertools
import re
import warnings

import pytest

from samv_cli import printing
from samv_cli.app import app
from tests.helpers import ROOT
from tests.tutorials import link_cohorts, rerun, without_progress

SMALL = [f"--set={setting}" for setting in ("encoder_units=8", "head_units=8", "attention_units=4", "distill_epochs=2")]


def made_smaller(words):
    """A run that is like another takes that one's settings."""
    trains = words[0] in ("train", "compare") and "--like" not in words
    return words + SMALL * trains + ["--cv=2x1"] * ("--cv" in words)


def without_figures(text):
    """They vary with the processor, and with the smaller settings. So do the top markers, and any order by score."""
    text = re.sub(r"^Held-out samples with a suspect view.*\n", "", text, flags=re.MULTILINE)  # There may be none.
    lines = [re.sub(r"^\S+ .* (up|down)\b.*|\S*\d\S*", "#", line) for line in text.splitlines()]
    return [words for words, _ in itertools.groupby(sorted(line.split()) for line in lines)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["serving", "study"])
def test_a_tutorial_prints_what_its_page_holds(name, tmp_path, monkeypatch, request):
    def run(words):
        screen = io.StringIO()
        monkeypatch.setattr(printing, "_printed_warnings", set())
        for console in (printing.out, printing.err):
            monkeypatch.setattr(console, "_file", screen)
            monkeypatch.setattr(console, "_width", 100)
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda text, kind, *_, **__: (
                kind is UserWarning and printing.print_warning(str(text))
            )
            assert not app(made_smaller(words[1:]), standalone_mode=False)
        return without_progress(screen.getvalue())

    if name == "study":
        link_cohorts(request.getfixturevalue("real_data"), tmp_path)
        monkeypatch.setattr("samv_keras.evaluation.panel.SIZES", (20,))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SAMV_DEBUG", "1")
    page = (ROOT / "docs" / f"tutorial-{name}.md").read_text(encoding="utf-8")
    assert without_figures(rerun(page, tmp_path, run)) == without_figures(page)

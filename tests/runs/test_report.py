import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import samv_keras as samv
from samv_keras.evaluation.scoring import predict_labelled
from tests.helpers import TINY, make_data, tiny_model

NAMES = ["<b>x</b>", "$\\nonsense{$", "_基因\x1b", "<script>alert(1)</script>" + "long " * 40]
CURVES = ("roc_curve", "precision_recall_curve")


def test_the_page_is_whole_and_names_stay_text(tmp_path):
    random, y = np.random.default_rng(0), np.arange(60) % 4
    views = {name: pd.DataFrame(random.normal(size=(60, 4)) + y[:, None], columns=NAMES) for name in NAMES[:3]}
    run = samv.train(samv.MultiViewData(views, np.array(NAMES)[y]), tmp_path / "<i>", epochs=2, **TINY)
    page, parser, tags, texts = (run.path / "report.html").read_text(encoding="utf-8"), HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, given: tags.append((tag, dict(given))), texts.append
    parser.feed(page)
    assert not {"b", "i", "script", "link", "a"} & {tag for tag, _ in tags}
    assert {*NAMES, "<i>"} <= set(texts)
    assert f"Accuracy {run.metrics['test']['accuracy']:.3f}" in texts
    sources = [given["src"].removeprefix("data:image/svg+xml;base64,") for _, given in tags if "src" in given]
    pictures = [" ".join(ElementTree.fromstring(base64.b64decode(source)).itertext()) for source in sources]
    assert len(pictures) == 11 and all(name in pictures[2] for name in NAMES[:2])
    assert not re.search(r"url\(|@import", page)


def test_long_names_that_differ_in_the_middle_stay_apart():
    names = [f"Quercus of the species number {number} from the northern plots" for number in (1, 2, 12)]
    data = samv.MultiViewData(make_data().views, np.array(names)[make_data().y])
    ax = samv.plots.confusion_matrix(tiny_model(data), data, ax=Figure().subplots())
    assert [re.search(r"\d+", label.get_text())[0] for label in ax.get_yticklabels()] == ["1", "12", "2"]


def test_the_curves_enclose_the_areas_that_are_reported():
    data = samv.MultiViewData(make_data().views, make_data().y > 0)
    model = tiny_model(data)
    roc, precision = (getattr(samv.plots, name)(model, data, ax=Figure().subplots()).lines[0] for name in CURVES)
    scores = predict_labelled(model, data).metrics()
    assert np.trapezoid(roc.get_ydata(), roc.get_xdata()) == pytest.approx(scores["auroc"])
    assert -np.diff(precision.get_xdata()) @ precision.get_ydata()[:-1] == pytest.approx(scores["auprc"])

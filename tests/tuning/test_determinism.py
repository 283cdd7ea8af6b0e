"""Under TensorFlow's `enable_op_determinism`."""

import pandas as pd
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism, is_op_determinism_enabled

import samv_keras as samv
from samv_keras.tuning import isolation
from tests.helpers import TINY, assert_same_weights, make_data, without_report


@pytest.fixture
def op_determinism():
    tf.config.experimental.enable_op_determinism()
    yield
    disable_op_determinism()


@pytest.mark.parametrize("is_on", [False, True])
def test_a_child_process_is_set_up_like_its_parent(is_on, op_determinism, monkeypatch):
    def start_child_in_this_process(workers, timeout, initializer, initargs):
        disable_op_determinism()
        initializer(*initargs)
        raise SystemExit

    monkeypatch.setattr("loky.ProcessPoolExecutor", start_child_in_this_process)
    monkeypatch.setattr(isolation, "_scorer_in_child", None)
    if not is_on:
        disable_op_determinism()
    with pytest.raises(SystemExit):
        isolation.IsolatedScorer(scorer=None).score({})
    assert is_op_determinism_enabled() == is_on


@pytest.mark.slow
def test_the_whole_recipe_and_its_explanation_repeat(op_determinism, tmp_path):
    """Any random op without a seed would raise."""
    data = make_data(names="z")
    options = TINY | {"pretrain_epochs": 1, "distill_epochs": 1, "epochs": 1, "batch_size": 64}
    with without_report():
        first, second = (samv.train(data, tmp_path / name, **options).model for name in ("first", "second"))
    assert_same_weights(first, second)
    pd.testing.assert_frame_equal(samv.explain(first, data).views, samv.explain(second, data).views)

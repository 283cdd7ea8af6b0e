"""The recipe takes no more epochs than it needs, and tells its caller of them."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest

import samv_keras as samv
from samv_keras.model.config import Config
from samv_keras.training import recipe
from samv_keras.training.callbacks import AverageWithInitialWeights, LinearDecay
from samv_keras.training.recipe import Selection, fit_recipe
from samv_keras.training.refit import refit
from samv_keras.training.tolerance import separation_factor, target_loss
from tests.helpers import DISTILLED, estimator_options, make_data, tiny_config, tiny_model

DATA = make_data(rows=90)
TRAIN, VALIDATION = DATA[:60], DATA[60:]
AGREES_AT_ONCE = DISTILLED | {"distill_epochs": 9, "distill_tolerance": 1e6}


def learning_rates(decay, losses):
    model = SimpleNamespace(optimizer=keras.optimizers.SGD(1.0), stop_training=False)
    decay.set_model(model)
    rates = []
    for epoch, loss in enumerate(losses):
        decay.on_epoch_begin(epoch)
        rates.append(float(model.optimizer.learning_rate.numpy()))
        decay.on_epoch_end(epoch, {"loss": loss})
        if model.stop_training:
            break
    return rates


def test_the_learning_rate_falls_to_zero_sooner_once_the_loss_is_low():
    rates = learning_rates(LinearDecay(20, 0, target_loss=1), [2] * 3 + [0.5] * 17)
    assert rates == pytest.approx([0.975, 0.925, 0.875, 0.825, 0.72, 0.56, 0.4, 0.24, 0.08], abs=1e-5)


def test_a_student_that_never_agrees_takes_every_epoch():
    rates = learning_rates(LinearDecay(20, 0, target_loss=1), [2] * 30)
    assert rates == pytest.approx(np.linspace(0.975, 0.025, 20), abs=1e-5)


@pytest.mark.parametrize(("tolerance", "epochs"), [(1e6, 6), (0, 9)])
def test_distillation_ends_early_and_validates_its_last_epoch(tolerance, epochs):
    result = fit_recipe(TRAIN, VALIDATION, tiny_config(**AGREES_AT_ONCE | {"distill_tolerance": tolerance}))
    assert len(result.history) == result.selection.best_epoch == epochs
    assert result.history[-1]["val_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("probabilities", "factor"),
    [
        ([0.95, 0.05], 0.5 * 0.5 / (2 * 0.95 * 0.05)),
        ([0.7, 0.3], 1),
        ([0.9999, 0.0001], 10),
        ([0.02, 0.001], 1),  # A rare class that the teacher hardly finds.
    ],
)
def test_well_separated_classes_tolerate_a_larger_error(probabilities, factor):
    first_class = np.array(probabilities)
    logits = np.log(np.column_stack([first_class, 1 - first_class]))
    assert separation_factor(logits, np.ones(5)) == pytest.approx(factor)


@pytest.mark.parametrize(("bins", "factor"), [(6, 10), (0, 1)])
def test_the_larger_error_is_tolerated_only_with_coarse_bins(bins, factor):
    teacher = SimpleNamespace(left_out_scores_by_target=[20 * np.eye(3)], noise_variance=2.0)
    fitted = SimpleNamespace(teacher=teacher, train=SimpleNamespace(weights=None))
    assert target_loss(tiny_model(TRAIN, bins=bins), fitted, 0.02) == pytest.approx(0.04 * factor)


def test_old_files_keep_their_fixed_length_and_their_training_on_the_labels():
    config = Config.from_stored({})
    assert (config.distill_tolerance, config.finetune_epochs) == (0, 0)


@pytest.mark.parametrize(("finetune_epochs", "epochs", "steps_per_epoch"), [(3, 3, 1), (0, 10, 2)])
def test_fine_tuning_takes_larger_batches_and_leaves_the_learning_rate(
    many_rows, finetune_epochs, epochs, steps_per_epoch
):
    result = fit_recipe(TRAIN, None, tiny_config(**AGREES_AT_ONCE, epochs=10, finetune_epochs=finetune_epochs))
    optimizer = result.model.optimizer
    assert (len(result.history), int(optimizer.iterations.numpy())) == (6 + epochs, epochs * steps_per_epoch)
    assert float(optimizer.learning_rate.numpy()) == pytest.approx(DISTILLED["learning_rate"], rel=1e-5)


@pytest.mark.parametrize("validation", [VALIDATION, None])
def test_the_averaged_weights_are_validated_and_kept_while_training_goes_on_undisturbed(validation):
    plain, averaged, expected = (tiny_model(TRAIN) for _ in range(3))
    initial = plain.get_weights()
    plain.fit(TRAIN, epochs=3, verbose=0)
    callbacks = [AverageWithInitialWeights(trained_share=0.25)]
    history = averaged.fit(TRAIN, validation_data=validation, epochs=3, callbacks=callbacks, verbose=0).history

    expected.set_weights([a + 0.25 * (b - a) for a, b in zip(initial, plain.get_weights(), strict=True)])
    for ours, theirs in zip(averaged.trainable_weights, expected.trainable_weights, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-6)
    if validation is not None:
        assert history["val_loss"][-1] == pytest.approx(expected.evaluate(validation, verbose=0)[0], rel=1e-4)


@pytest.mark.parametrize(("groups", "expected_share"), [(None, 60 / (60 + 50)), (np.arange(60) // 5, 0.5)])
def test_fine_tuned_weights_count_for_their_rows(many_rows, monkeypatch, groups, expected_share):
    train = samv.MultiViewData(TRAIN.views, TRAIN.y, groups=groups)
    config = tiny_config(**AGREES_AT_ONCE, finetune_epochs=2)

    def head_kernel(share=None):
        if share is not None:
            monkeypatch.setattr(recipe, "AverageWithInitialWeights", lambda _: AverageWithInitialWeights(share))
        return fit_recipe(train, None, config).model.get_layer("head").scores.kernel.numpy()

    kept, distilled, fine_tuned = head_kernel(), head_kernel(share=0), head_kernel(share=1)
    assert np.abs(distilled - fine_tuned).max() > 1e-3
    np.testing.assert_allclose(kept, distilled + expected_share * (fine_tuned - distilled), atol=1e-5)


def test_a_refit_counts_its_epochs_on_the_labels_from_where_distillation_ended(many_rows):
    two_epochs_on_labels = Selection(9, [{}], epochs_saved=2)
    result = refit(TRAIN, tiny_config(**AGREES_AT_ONCE), [two_epochs_on_labels])
    assert len(result.history) == 6 + 2


@pytest.mark.parametrize("verbose", [0, 2])
def test_an_estimator_reports_every_epoch_of_both_stages(many_rows, verbose, capsys):
    seen = []
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: seen.append(epoch))
    options = estimator_options(DISTILLED | {"finetune_epochs": 2})
    estimator = samv.SAMVClassifier(verbose=verbose, callbacks=[callback], **options)
    estimator.fit(TRAIN, validation_data=VALIDATION)
    assert seen == list(range(6)) and callback.model is estimator.model_
    assert capsys.readouterr().out.count("Epoch ") == (6 if verbose else 0)

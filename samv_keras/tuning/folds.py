"""Fitting a teacher or a network to one fold of a search, and judging it on the fold's held-out rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from keras import ops

from samv_data.dataset import MultiViewData, split_groups
from samv_data.folds import Fold
from samv_data.splits import unit_codes
from samv_data.unlabelled import with_unlabelled
from samv_keras.evaluation.cross_validation import fit_fold
from samv_keras.evaluation.scoring import predict_targets
from samv_keras.layers.fusions.attention import initialize_narrower
from samv_keras.model.builder import build_from_plan
from samv_keras.model.config import Config
from samv_keras.model.model import SAMVModel
from samv_keras.model.plan import plan_model
from samv_keras.model.rows import Rows, labelled_rows
from samv_keras.model.validation_metric import row_losses, with_fitted_threshold
from samv_keras.training.distillation import unlabelled_rows
from samv_keras.training.pretraining import PretrainingCache
from samv_keras.training.projection import project_rows
from samv_keras.training.teaching import FittedTeacher, fit_teacher
from samv_keras.tuning.evidence import N_BLOCKS, HeldOut, jackknife

# The teacher uses only a model's scaling and output layers, so the rest is as cheap to build as can be.
STAND_IN = {"encoder_units": (1,), "fusion": "mean", "head": "diversity", "head_units": 1, "precision": "float32"}


class FoldTeachers:
    """The teachers of one fold that read the same inputs. None of them has seen a held-out label.

    Attributes:
        blocks: For each held-out row, its block of the jackknife.
    """

    def __init__(self, data: MultiViewData, fold: Fold, config: Config) -> None:
        train, validation = data[fold.train], data[fold.validation]
        plan = plan_model(train, config.with_options(**STAND_IN, seed=fold.seed))
        self._model = model = build_from_plan(plan)
        rows = model.weighted_by_class(labelled_rows(model.schema, train), config.class_weight)
        unlabelled = unlabelled_rows(model, with_unlabelled(data, fold), validation)
        self._fitted = fit_teacher(model, rows, plan.groups, None, np.random.default_rng(fold.seed), unlabelled)
        model.adapt_outputs(self._fitted.train.labels, self._fitted.teacher.left_out_scores_by_target)
        self._held_out = labelled_rows(model.schema, validation)
        self._projected = project_rows(self._fitted.projections, self._held_out)
        self.blocks = _blocks(data, fold)

    @cached_property
    def for_students(self) -> FittedTeacher:
        """The teacher of the config that this was made with."""
        return replace(self._fitted, validation=self._held_out)

    def scores(self, config: Config) -> np.ndarray:
        """Those that this config's teacher gives the held-out rows."""
        teacher = self._fitted.teacher
        if config.weighted_teachers() != self._model.config.weighted_teachers():
            teacher = self._fitted.family.ensemble(config.weighted_teachers())
        return teacher.scores(self._projected)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        """(candidates, rows), of several candidates' scores (candidates, rows, outputs)."""
        labels = self._model.task.split(np.concatenate([self._held_out.labels] * len(scores)))
        losses = row_losses(self._model.network, labels, self._predictions(np.concatenate(scores)))
        return losses.reshape(len(scores), -1)

    def judge(self, scores: np.ndarray) -> HeldOut:
        table = _jackknife(self._model, self._held_out, self._predictions(scores), self.blocks)
        sign = self._model.head.metrics[str(self._model.config.metric)].sign
        return HeldOut(np.array([sign * table[0, 0], -table[1, 0], np.nan]), table, scores)

    def _predictions(self, scores: np.ndarray) -> list[np.ndarray]:
        outputs = self._model.network.outputs
        by_target = np.split(scores, np.cumsum([output.scores.shape[1] for output in outputs])[:-1], axis=1)
        return [ops.convert_to_numpy(output.output_layer(x)) for output, x in zip(outputs, by_target, strict=True)]


def judge_network(
    data: MultiViewData,
    fold: Fold,
    config: Config,
    max_attention_units: int,
    teacher: FittedTeacher | None,
    pretraining_cache: PretrainingCache,
) -> HeldOut:
    """Runs the recipe. The logs are those of its best epoch."""
    # Every d_s is the widest layer with its spare units at zero, so that all of them share a compiled step.
    is_widened = config.fusion == "attention"
    widened = replace(config, attention_units=max_attention_units) if is_widened else config
    model = build_from_plan(plan_model(data[fold.train], replace(widened, seed=fold.seed)))
    if is_widened:
        initialize_narrower(model.get_layer("fusion"), config.attention_units)
    result = fit_fold(data, fold, widened, model=model, teacher=teacher, pretraining_cache=pretraining_cache)
    logs = result.history[result.selection.best_epoch - 1]
    rows = labelled_rows(model.schema, data[fold.validation])
    return HeldOut(
        np.array([logs[f"val_{config.metric}"], logs["val_loss"], logs["epoch"]]),
        _jackknife(model, rows, predict_targets(model, rows), _blocks(data, fold)),
        np.zeros((len(rows), 0)),
    )


def _blocks(data: MultiViewData, fold: Fold) -> np.ndarray:
    """A group's rows are in one block, since they are no independent evidence."""
    groups = split_groups(data)
    units = unit_codes(len(fold.validation), None if groups is None else groups[fold.validation])
    return np.random.default_rng(fold.seed).permutation(units.max() + 1)[units] % N_BLOCKS


def _jackknife(model: SAMVModel, rows: Rows, predictions: list[np.ndarray], blocks: np.ndarray) -> np.ndarray:
    """The metric is the first target's, with the threshold that these rows would choose."""
    labels = model.task.split(rows.labels)
    scored = with_fitted_threshold(model.head, model.config, labels[0], predictions[0])
    return jackknife(scored, str(model.config.metric), row_losses(model.network, labels, predictions), blocks)

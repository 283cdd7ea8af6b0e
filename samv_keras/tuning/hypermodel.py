"""SAMVHyperModel, for KerasTuner's stock tuners."""

import math
from typing import Any

import keras
import keras_tuner

from samv_data.errors import InputError
from samv_keras.model.builder import build_model
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import given_rows, in_memory
from samv_keras.model.schedules import advance_schedule
from samv_keras.training.pretraining import pretrain_or_recall
from samv_keras.training.validation import KeepBest, Validate
from samv_keras.tuning.space import Space


class SAMVHyperModel(keras_tuner.HyperModel):
    """`build_model` as a KerasTuner HyperModel. By default it searches d_s, the batch size and the schedule.

    Args:
        train: The training rows, as in `build_model`. Scaling and pre-training are fitted on them.
        preset: As in `build_model`.
        space: Changes to the default space, as a dict or a JSON file. See docs/tuning.md.
        options: As in `build_model`. One that is given here is not searched, unless `space` names it too.
    """

    def __init__(self, train: Any, preset: str | None = None, space: Any = None, **options: Any) -> None:
        super().__init__(name="samvdpc")
        self._train = train
        # Building one model now refuses bad data at once. In a trial, KerasTuner would only record the error.
        schema = build_model(train, preset, **options).schema
        self._space = Space.of(preset, space, options, len(schema.views), schema.task)
        self._memory: dict[str, Any] = {}

    def build(self, hp: keras_tuner.HyperParameters) -> SAMVModel:
        model = build_model(self._train, **self._space.options(self._space.declare(hp).values))
        model.optimizer.build(model.trainable_variables)  # So that a checkpoint restores its moments and schedule.
        return model

    def fit(self, hp: keras_tuner.HyperParameters, model: SAMVModel, *args: Any, **kwargs: Any) -> Any:
        """`model.fit`, after any pre-training. With no `epochs`, it stops early on the validation rows.

        With `validation_data` in memory, the option `metric` is logged too, so it can be the tuner's objective.
        """
        kwargs["callbacks"] = [*(kwargs.get("callbacks") or []), keras.callbacks.TerminateOnNaN()]
        if "epochs" not in kwargs:
            kwargs["epochs"] = model.config.epochs
            if kwargs.get("validation_data") is not None or kwargs.get("validation_split"):
                kwargs["callbacks"].append(KeepBest(model))
        try:
            if (held := kwargs.get("validation_data")) is not None and in_memory(held):
                kwargs["callbacks"].insert(0, Validate(model, given_rows(model.schema, held)))
            if "tuner/trial_id" in hp.values:  # Hyperband has loaded its best epoch, which need not be its last.
                advance_schedule(model.optimizer, kwargs.get("initial_epoch", 0))
            elif model.config.pretrain_epochs:
                pretrain_or_recall(model, self._train, self._memory)
            history = model.fit(*args, **kwargs) if args or "x" in kwargs else model.fit(self._train, **kwargs)
        except InputError as error:
            raise keras_tuner.errors.FatalValueError(str(error)) from error
        if not any(map(math.isfinite, history.history["loss"])):
            raise keras_tuner.errors.FailedTrialError("Training diverged at once.")
        return history

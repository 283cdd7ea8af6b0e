"""The model class: a functional Keras model that knows its views, columns and classes."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

import keras
import pandas as pd
from keras import ops

from samv_data.dataset import MultiViewData, labelled, split_positions
from samv_data.errors import InputError, refuse_newer, warn
from samv_data.ragged import is_ragged
from samv_data.schema import Schema
from samv_keras.layers.scaling import ViewScaling
from samv_keras.masking import Tensor
from samv_keras.model.config import Config
from samv_keras.model.drift import warn_of_drift
from samv_keras.model.fitting import evaluate_on_replicas, fit_model
from samv_keras.model.fitting.batches import Batches, for_keras
from samv_keras.model.fitting.replicas import replica_count, with_replica_share
from samv_keras.model.network import assemble, dtype_policy, own_input_names, seeded
from samv_keras.model.plugins import restore_layer, store_layer
from samv_keras.model.rows import Rows, in_memory, input_rows, labelled_rows
from samv_keras.model.schedules import schedule_callbacks
from samv_keras.model.streams import checked_stream
from samv_keras.saving import saveable

FORMAT_VERSION = 3
PLUGINS = ("fusion", "head")


@saveable
class SAMVModel(keras.Model):
    """What `build_model` returns. Its methods are Keras's, and also take a MultiViewData, DataFrames or sparse views.

    Attributes:
        schema: The views, their columns and categories, and the classes or targets.
        config: Every option, as resolved.
    """

    def __init__(self, schema: Schema, config: Config, name: str = "samvdpc", trainable: bool = True) -> None:
        with seeded(config.seed), own_input_names():
            network = assemble(schema, config)
            super().__init__(inputs=network.inputs, outputs=network.output, name=name, trainable=trainable)
        self.schema, self.config, self.network = schema, config, network
        self.task = schema.task
        self.penalty = keras.metrics.Mean(name="penalty")

    @property
    def calibration(self) -> dict[str, float]:
        """A classifier's temperature and, for two classes, the probability above which it answers the second."""
        return self.network.last.get_calibration()

    def scaling_of(self, view: str) -> ViewScaling:
        return self.get_layer(f"{self.schema.views[self.schema.names.index(view)].input}_scaling")

    def encoder_of(self, view: str) -> keras.layers.Layer:
        return self.get_layer(f"{self.schema.views[self.schema.names.index(view)].input}_encoder")

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        tables = inputs.values() if isinstance(inputs, Mapping) else inputs if isinstance(inputs, list) else [inputs]
        if any(isinstance(table, pd.DataFrame | MultiViewData) or is_ragged(table) for table in tables):
            (inputs,) = input_rows(self.schema, inputs).batch()
        elif isinstance(inputs, list | tuple) and len(inputs) == len(self.schema.views):
            inputs = dict(zip(self.schema.names, inputs, strict=True))
        return super().__call__(inputs, *args, **kwargs)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        loss = super().compute_loss(x, *self.network.last.for_loss(self.loss, y, y_pred), sample_weight, training)
        rows = ops.shape(y_pred)[0]
        added = sum(ops.sum(ops.cast(term, "float32")) for term in self.losses)
        self.penalty.update_state(added, sample_weight=rows)
        return with_replica_share(self, loss, rows)

    def compile(self, *args: Any, jit_compile: Any = "auto", **kwargs: Any) -> None:
        """Keras's `compile`. Only an explicit `jit_compile=False` keeps `fit` from using XLA."""
        super().compile(*args, jit_compile=jit_compile, **kwargs)
        self._asked_jit_compile = jit_compile

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        stepped = getattr(getattr(self, "optimizer", None), "built", False)
        return config and {**config, "jit_compile": self._asked_jit_compile, "optimizer_built": stepped}

    def compile_from_config(self, config: Mapping[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        built = arguments.pop("optimizer_built")  # After `distill` there are no moments, and none are stored.
        self.compile(**arguments)
        if built:
            self.optimizer.build(self.trainable_variables)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> keras.callbacks.History:
        """Keras's `fit`. On a MultiViewData, `validation_split` is stratified and keeps groups whole."""
        if not self.compiled:
            raise InputError("This model was loaded with compile=False. Call model.compile before fit.")
        validation: Any
        if validation_split and validation_data is None:
            train, validation = self._hold_out(x, y, sample_weight, validation_split)
        else:
            train = self._labelled(x, y, sample_weight)
            parts = validation_data if isinstance(validation_data, tuple | list) else (validation_data,)
            validation = None if validation_data is None else self._labelled(*parts)
        if class_weight and isinstance(train, Rows) and train.y is not None:
            train, class_weight = train.weighted(self.task.class_weights(class_weight, train.y)), None
        if isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = callbacks.callbacks
        clear_calibration(self)
        return fit_model(
            self,
            train,
            validation,
            batch_size=self.config.batch_size if batch_size is None else batch_size,
            validation_batch_size=validation_batch_size,
            seed=self.config.seed if shuffle else None,
            callbacks=schedule_callbacks(self.optimizer, validation is not None) + keras.tree.flatten(callbacks or []),
            xla=self._asked_jit_compile is not False,
            epochs=epochs,
            verbose=verbose,
            class_weight=class_weight,
            initial_epoch=initial_epoch,
            steps_per_epoch=steps_per_epoch,
            validation_steps=validation_steps,
            validation_freq=validation_freq,
        )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Keras's `evaluate`. The list is the loss and the metrics, as usual; `return_dict=True` adds the penalty."""
        x = self._labelled(x, y, sample_weight)
        if isinstance(x, Rows):
            warn_of_drift(self, x)
        if replica_count(self) > 1 and not kwargs and not inspect.isgenerator(x):
            source = Batches(x, batch_size or 32) if isinstance(x, Rows) else x
            logs = evaluate_on_replicas(self, source, steps, callbacks, verbose)
        else:
            arguments = {"verbose": verbose, "steps": steps, "callbacks": callbacks, **kwargs}
            logs = super().evaluate(**for_keras(x, batch_size or 32), **arguments, return_dict=True)
        return logs if return_dict else _as_list(logs)

    def predict(
        self, x: Any, batch_size: int | None = None, verbose: Any = "auto", steps: Any = None, callbacks: Any = None
    ) -> Any:
        """Probabilities in the order of `schema.classes`, or numbers in that of `schema.targets`. One row a sample."""
        x = input_rows(self.schema, x) if in_memory(x) else checked_stream(self.schema, x)
        if isinstance(x, Rows):
            warn_of_drift(self, x)
        return super().predict(**for_keras(x, batch_size), verbose=verbose, steps=steps, callbacks=callbacks)

    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, return_dict: bool = False
    ) -> Any:
        batch = self._labelled(x, y, sample_weight).batch()
        clear_calibration(self)
        logs = super().train_on_batch(*batch, class_weight=class_weight, return_dict=True)
        return logs if return_dict else _as_list(logs)

    def test_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False) -> Any:
        logs = super().test_on_batch(*self._labelled(x, y, sample_weight).batch(), return_dict=True)
        return logs if return_dict else _as_list(logs)

    def predict_on_batch(self, x: Any) -> Any:
        return super().predict_on_batch(*input_rows(self.schema, x).batch())

    def _labelled(self, x: Any, y: Any = None, sample_weight: Any = None) -> Any:
        if in_memory(x):
            return labelled_rows(self.schema, self.loss, x, y, sample_weight)
        if y is not None or sample_weight is not None:
            raise InputError("A stream yields its own labels and weights: (views, y) or (views, y, weights).")
        return checked_stream(self.schema, x)

    def _hold_out(self, x: Any, y: Any, sample_weight: Any, share: float) -> tuple[Rows, Rows]:
        if not in_memory(x) or not 0 < share < 1:
            raise InputError("validation_split is a share between 0 and 1 of data in memory. Or pass validation_data.")
        rows = self._labelled(x, y, sample_weight)
        if isinstance(x, MultiViewData):
            first, second = split_positions(labelled(x), (1 - share, share), self.config.seed)
            return rows.take(first), rows.take(second)
        cut = int(len(rows) * (1 - share))  # The last rows, as in Keras.
        if not 0 < cut < len(rows):
            raise InputError(f"validation_split={share} leaves one side of {len(rows)} rows empty.")
        return rows.take(slice(cut)), rows.take(slice(cut, None))

    def get_config(self) -> dict[str, Any]:
        options = self.config.to_dict()
        own = {name: store_layer(self.get_layer(name)) for name in PLUGINS if not isinstance(options[name], str)}
        chosen = self.config.per_view("encoder", self.schema.names)
        options["encoder"] = {name: value if isinstance(value, str) else "auto" for name, value in chosen.items()}
        encoders = [
            None if isinstance(chosen[view.name], str) else store_layer(self.encoder_of(view.name).model)
            for view in self.schema.views
        ]
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            # As text, so that Keras never takes a view or a column called "class_name" for one of its objects.
            "schema": json.dumps(self.schema.to_dict()),
            "options": json.dumps({name: value for name, value in options.items() if name not in own}),
            "own_layers": own,
            "own_encoders": encoders,
            "calibration": self.calibration,
            "dtype": self.get_layer("view_stack").dtype_policy.name,
            "frozen": [layer.name for layer in self.layers if layer.weights and not layer.trainable],
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> "SAMVModel":
        refuse_newer("This model", config["format_version"], FORMAT_VERSION)
        own = {name: restore_layer(stored) for name, stored in config["own_layers"].items()}
        schema, options = (json.loads(config[key]) for key in ("schema", "options"))
        for view, stored in zip(schema["views"], config.get("own_encoders", ()), strict=False):
            if stored:
                options["encoder"][view["name"]] = restore_layer(stored)
        with dtype_policy(config["dtype"]):
            model = cls(Schema.from_dict(schema), Config.stored(options | own), config["name"])
        model.network.last.set_calibration(config.get("calibration", {}))
        for name in config["frozen"]:
            model.get_layer(name).trainable = False
        return model


def check_model(model: Any) -> SAMVModel:
    if not isinstance(model, SAMVModel):
        raise InputError(f"Expected a model from samv.build_model, but received a {type(model).__name__}.")
    return model


def clear_calibration(model: SAMVModel) -> None:
    """Before any training, since a calibration holds only for the weights that it was fitted to."""
    if model.calibration != model.network.last.uncalibrated:
        warn("Further training clears the model's calibration. Call samv.calibrate again afterwards.")
        model.network.last.set_calibration({})


def _as_list(logs: Mapping[str, Any]) -> Any:
    values = [logs["loss"], *(value for name, value in logs.items() if name not in ("loss", "penalty"))]
    return values if len(values) > 1 else values[0]

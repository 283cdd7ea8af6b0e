"""Data that is never in memory whole: a tf.data.Dataset of batches (dict of views, labels)."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from samv_data.errors import InputError, unknown_name
from samv_data.joining import name_views
from samv_data.schema import Schema
from samv_data.statistics import ColumnStatistics
from samv_data.view import as_view
from samv_keras.tasks import streamed_task

EXPECTED = "a batched tf.data.Dataset of (dict of views, class codes or numbers)"


def is_dataset(x: Any) -> bool:
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and isinstance(x, tensorflow.data.Dataset)


def survey_stream(dataset: Any) -> tuple[Schema, dict[str, ColumnStatistics], np.ndarray]:
    """The schema, each view's statistics and the labels, from one pass."""
    if not is_dataset(dataset):
        raise InputError(f"Expected samv.MultiViewData or {EXPECTED}, but received a {type(dataset).__name__}.")
    import tensorflow as tf

    spec = dataset.element_spec
    if not isinstance(spec, tuple) or len(spec) < 2 or not isinstance(spec[0], Mapping):
        raise InputError(f"Expected {EXPECTED}, but its elements are {spec}.")
    _check_batched(spec[0])
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The data set repeats for ever. Build the model from it before .repeat(), or from .take(n).")
    statistics: dict[str, ColumnStatistics] = {}
    labels, lengths = [], defaultdict[str, list[int]](list)
    for x, y, *_ in _dense(dataset).as_numpy_iterator():
        views = {name: as_view(name, table) for name, table in name_views(x).items()}
        for name, view in views.items():
            statistics.setdefault(name, ColumnStatistics(view.width, roots=True)).update(view)
            if view.kind == "sequence":
                lengths[name] += view.lengths()[view.present].tolist()
        labels.append(y)
    if not statistics:
        raise InputError("The data set is empty.")
    task, y = streamed_task(np.concatenate(labels))
    last = Schema.of({name: views[name] for name in map(str, spec[0])}, task).views
    whole = (replace(view, steps=int(np.median(lengths[view.name]))) if lengths[view.name] else view for view in last)
    return Schema(tuple(whole), task), statistics, y


def checked_stream(schema: Schema, stream: Any) -> Any:
    """A data set whose views and widths are the model's. Other streams go to Keras as they are."""
    if not is_dataset(stream):
        return stream
    spec = stream.element_spec
    views = spec[0] if isinstance(spec, tuple) else spec
    if not isinstance(views, Mapping):
        raise InputError(f"Expected {EXPECTED}, but its elements are {spec}.")
    _check_batched(views)
    for name in views.keys() - set(schema.names):
        raise unknown_name("view", name, schema.names)
    for view in schema.views:
        if view.name not in views:
            raise InputError(f"The data set lacks the view {view.name!r}. Give rows of NaN where it is absent.")
        if (shape := views[view.name].shape).rank is not None:
            view.check_shape(tuple(shape[1:]))
    return _dense(stream)


def _check_batched(views: Mapping[str, Any]) -> None:
    for name, spec in views.items():
        if spec.shape.rank not in (None, 2, 3, 4):
            raise InputError(
                f"View {name!r} has shape {spec.shape}, not (batch, columns). Call .batch() on the data set."
            )


def _dense(dataset: Any) -> Any:
    """The data set with each sparse batch made dense."""
    import tensorflow as tf

    if not any(isinstance(spec, tf.SparseTensorSpec) for spec in tf.nest.flatten(dataset.element_spec)):
        return dataset

    def densify(*element: Any) -> Any:
        def one(x: Any) -> Any:
            return tf.sparse.to_dense(tf.sparse.reorder(x)) if isinstance(x, tf.SparseTensor) else x

        return tf.nest.map_structure(one, element if len(element) > 1 else element[0])

    return dataset.map(densify)

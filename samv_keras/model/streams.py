"""Data that is never in memory whole: a tf.data.Dataset of batches (dict of views, labels)."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.joining import name_views
from samv_data.schema import Schema
from samv_data.statistics import ColumnStatistics
from samv_data.task import Task, encode_streamed_task
from samv_data.view import as_view
from samv_keras.heads import head_for
from samv_keras.model.rows import InMemory, Rows, Stream, in_memory, input_rows

if TYPE_CHECKING:
    import tensorflow as tf

EXPECTED = "a batched tf.data.Dataset of (dict of views, class codes or numbers)"


@dataclass(frozen=True)
class StreamWithSchema:
    """A data set to build a model from, and the schema that its numbers are coded by."""

    dataset: Any
    schema: Schema

    def __post_init__(self) -> None:
        if in_memory(self.dataset):
            raise InputError("`schema` is for a tf.data.Dataset. Data in memory has its own, so leave it out.")
        if not isinstance(self.schema, Schema):
            raise InputError(f"Expected data.infer_schema() or model.schema as schema, but received {self.schema!r}.")

    def __iter__(self) -> Iterator[object]:
        return iter(self.dataset)


def is_dataset(x: object) -> TypeGuard["tf.data.Dataset"]:
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and isinstance(x, tensorflow.data.Dataset)


def summarise_stream(dataset: Stream) -> tuple[Schema, dict[str, ColumnStatistics], np.ndarray]:
    """The schema, each view's column statistics and the labels, from one pass."""
    schema = None
    if isinstance(dataset, StreamWithSchema):
        schema = dataset.schema
        dataset = checked_stream(schema, dataset.dataset)
    if not is_dataset(dataset):
        raise InputError(f"Expected samv.MultiViewData or {EXPECTED}, but received a {type(dataset).__name__}.")
    _check_finite_and_labelled(dataset)
    statistics: dict[str, ColumnStatistics] = {}
    sequence_lengths: dict[str, list[int]] = defaultdict(list)
    labels = []
    for x, y, *_ in _densified(dataset).as_numpy_iterator():
        views = {name: as_view(name, table) for name, table in name_views(x).items()}
        for name, view in views.items():
            statistics.setdefault(name, ColumnStatistics(view.width, roots=True)).update(view)
            if view.kind == "sequence":
                sequence_lengths[name] += view.lengths()[view.present].tolist()
        labels.append(y)
    if not statistics:
        raise InputError("The data set is empty.")
    if schema is not None:
        return schema, statistics, _checked_labels(schema.task, labels)

    task, y = encode_streamed_task(np.concatenate(labels))
    last_batch = {name: views[name] for name in map(str, dataset.element_spec[0])}
    view_schemas = tuple(
        replace(view, steps=int(np.median(sequence_lengths[view.name]))) if sequence_lengths[view.name] else view
        for view in Schema.of(last_batch, task).views
    )
    return Schema(view_schemas, task), statistics, y


def _checked_labels(task: Task, batches: list[Any]) -> np.ndarray:
    """The labels of a stream's batches as one `y` of this task. Each batch of several targets is a dict."""
    names = [target.name for target in task.targets]
    if len(names) > 1 and not (isinstance(batches[0], Mapping) and set(names) <= set(batches[0])):
        raise InputError(f"The schema has the targets {quoted(names)}, so the labels must be a dict of those.")
    parts = []
    for target in task.targets:
        head = head_for(target)
        labels = np.concatenate([batch[target.name] if len(names) > 1 else batch for batch in batches])
        labels = labels.reshape(-1) if labels.shape[1:] == (1,) else labels
        checked = head.validate_labels(labels if len(names) == 1 else labels[:0], head.loss())
        if len(names) > 1:  # A row may then lack this target.
            head.validate_labels(labels[target.is_labelled(head.encoded(labels))], head.loss())
            checked = head.encoded(labels).astype(checked.dtype)
        parts.append(checked)
    return task.join(parts)


def input_rows_or_stream(schema: Schema, x: InMemory | Stream) -> Rows | Stream:
    return input_rows(schema, x) if in_memory(x) else checked_stream(schema, x)


def checked_stream(schema: Schema, stream: Any) -> Stream:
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
    return _densified(stream)


def _check_finite_and_labelled(dataset: "tf.data.Dataset") -> None:
    import tensorflow as tf

    spec = dataset.element_spec
    if not isinstance(spec, tuple) or len(spec) < 2 or not isinstance(spec[0], Mapping):
        raise InputError(f"Expected {EXPECTED}, but its elements are {spec}.")
    _check_batched(spec[0])
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The data set repeats for ever. Build the model from it before .repeat(), or from .take(n).")


def _check_batched(views: Mapping[str, "tf.TensorSpec"]) -> None:
    for name, spec in views.items():
        if spec.shape.rank not in (None, 2, 3, 4):
            raise InputError(
                f"View {name!r} has shape {spec.shape}, not (batch, columns). Call .batch() on the data set."
            )


def _densified(dataset: "tf.data.Dataset") -> "tf.data.Dataset":
    """The data set with each sparse batch made dense."""
    import tensorflow as tf

    if not any(isinstance(spec, tf.SparseTensorSpec) for spec in tf.nest.flatten(dataset.element_spec)):
        return dataset

    def to_dense(tensor: tf.Tensor | tf.SparseTensor) -> tf.Tensor:
        return tf.sparse.to_dense(tf.sparse.reorder(tensor)) if isinstance(tensor, tf.SparseTensor) else tensor

    return dataset.map(lambda *element: tf.nest.map_structure(to_dense, element if len(element) > 1 else element[0]))

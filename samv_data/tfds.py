"""TensorFlow Datasets in both directions: its data sets as views, and views as one of its data sets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from samv_data.dataset import PARTS, MultiViewData, stored_views
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.schema import Schema
from samv_data.view import as_view


def read_tfds(name: str, reading: Reading) -> MultiViewData:
    """`name` is a registered data set, or the folder of a prepared one. Its splits become the data's own split."""
    try:
        builder = (
            tfds.builder_from_directory(name)
            if tfds.core.Path(name, "dataset_info.json").exists()
            else tfds.builder(name)
        )
        if not builder.is_prepared():
            builder.download_and_prepare()
    except Exception as error:  # TFDS has no common error type.
        raise InputError(f"Cannot load {name!r} from TensorFlow Datasets: {str(error).strip()[:300]}") from error
    features = dict(_leaves(builder.info.features))
    stored = builder.info.metadata or {}
    views, schema = reading.views, Schema.from_dict(stored["schema"]) if "schema" in stored else None
    label = reading.label or _default_label(builder.info, features)
    if not isinstance(label, str | None):
        raise InputError("Name one feature of a TFDS data set as the label. It may hold several numbers.")
    asked = {"y": label, "ids": reading.id or stored.get("id"), "groups": reading.group or stored.get("group")}
    roles = {role: key for role, key in asked.items() if key and key != "none"}
    for key in set(roles.values()) - features.keys():
        raise unknown_name("feature", key, features)
    chosen = _choose(views or stored.get("views"), [key for key in features if key not in roles.values()])
    splits = [split for split in PARTS if split in builder.info.splits] or list(builder.info.splits)[:1]
    keys = {*roles.values(), *(key for members in chosen.values() for key in members)}
    for key in keys:
        if None in features[key].shape:
            raise InputError(
                f"The feature {key!r} has no fixed shape, so it cannot be a view. Name others with --views."
            )
        limits.check_shape(f"The feature {key!r}", (builder.info.splits.total_num_examples, *features[key].shape))
    batches = [dict(_leaves(tfds.as_numpy(builder.as_dataset(split=split, batch_size=-1)))) for split in splits]
    columns = {key: _decoded(features[key], np.concatenate([batch[key] for batch in batches])) for key in keys}
    sizes = [builder.info.splits[split].num_examples for split in splits]
    tables = {view: _table({key: columns[key] for key in members}) for view, members in chosen.items()}
    for view in schema.views if schema else ():
        if view.name in tables and not views:
            plain = as_view(view.name, tables[view.name])
            tables[view.name] = replace(plain, columns=view.columns, categories=view.categories)
    parts = np.repeat(splits, sizes) if len(splits) > 1 else None
    given: dict[str, Any] = {role: columns[key] for role, key in roles.items()}
    task = reading.task
    if schema and label == "label":  # One of ours, which knows its task and the names of its targets.
        task = task or schema.task.name
        given["y"] = dict(zip(schema.targets, given["y"].reshape(sum(sizes), -1).T, strict=False)) or given["y"]
    elif "y" in given and given["y"].ndim == 1:
        given["y"] = {label: given["y"]}
    return MultiViewData(tables, parts=parts, task=task, **given)


def _leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, member in tree.items():
        if isinstance(member, Mapping | tfds.features.FeaturesDict):
            yield from _leaves(member, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", member


def _default_label(info: Any, features: Mapping[str, Any]) -> str | None:
    if info.supervised_keys and isinstance(info.supervised_keys[1], str):
        return info.supervised_keys[1]
    classes = [key for key, feature in features.items() if isinstance(feature, tfds.features.ClassLabel)]
    if len(classes) > 1:
        raise InputError(f"Any of {quoted(classes)} could be the label. Name one, such as --label {classes[0]}.")
    return next(iter(classes), None)


def _choose(views: Sequence[str] | Mapping[str, Any] | None, free: list[str]) -> dict[str, list[str]]:
    """Each view's features. The name of a nested group stands for all that is in it."""
    if not views:
        raise InputError(f"Name the features of each view, such as --views a={free[0]}. There are {quoted(free, 24)}.")
    chosen: dict[str, list[str]] = {}
    for view, names in (views if isinstance(views, Mapping) else {name: name for name in views}).items():
        for name in [names] if isinstance(names, str) else names:
            if not (members := [key for key in free if key == name or key.startswith(f"{name}/")]):
                raise unknown_name("feature", name, free)
            chosen.setdefault(view, []).extend(members)
    return chosen


def _decoded(feature: Any, values: np.ndarray) -> np.ndarray:
    if isinstance(feature, tfds.features.ClassLabel) and feature.names:
        return np.array([*feature.names, None], object)[values]
    return np.array([value.decode(errors="replace") for value in values], object) if values.dtype == object else values


def _table(columns: Mapping[str, np.ndarray]) -> Any:
    """One feature that is a sequence or an image stays whole. Anything else is flattened into columns."""
    first = next(iter(columns.values()))
    if len(columns) == 1 and first.ndim > 1:
        return first if first.ndim in (3, 4) else first.reshape(len(first), -1)
    frames = [
        pd.DataFrame({key: values})
        if values.ndim == 1
        else pd.DataFrame(values.reshape(len(values), -1)).add_prefix(f"{key}_")
        for key, values in columns.items()
    ]
    return pd.concat(frames, axis=1)


class MultiView(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A MultiViewData as a TFDS data set: {"views": {name: values}, "label", "id", "group"}."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, data: MultiViewData, name: str, data_dir: Any) -> None:
        self.data, self.name = data, name
        self.schema = Schema.of(stored_views(data), data.task)
        # Categories that no row has are not in the schema, so the codes may move.
        self.views = {
            view.name: view.align(found) if view.categories else found
            for view, found in zip(self.schema.views, stored_views(data).values(), strict=True)
        }
        super().__init__(data_dir=data_dir)

    def _info(self) -> tfds.core.DatasetInfo:
        views = {
            view.input: tfds.features.Tensor(shape=self.views[view.name].values.shape[1:], dtype=np.float32)
            for view in self.schema.views
        }
        features = {"views": views, "id": tfds.features.Text()}
        if len(self.data.classes):
            features["label"] = tfds.features.ClassLabel(names=[str(label) for label in self.data.classes])
        elif self.data.y is not None:
            features["label"] = tfds.features.Tensor(shape=self.data.y.shape[1:], dtype=np.float32)
        if self.data.groups is not None:
            features["group"] = tfds.features.Text()
        metadata = tfds.core.MetadataDict(
            schema=self.schema.to_dict(),
            views={view.name: f"views/{view.input}" for view in self.schema.views},
            **{role: role for role in ("id", "group") if role in features},
        )
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("views", "label") if "label" in features else None,
            metadata=metadata,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        parts = np.full(len(self.data), "train") if self.data.parts is None else self.data.parts
        return {part: self._generate_examples(np.flatnonzero(parts == part)) for part in PARTS if (parts == part).any()}

    def _generate_examples(self, rows: np.ndarray) -> Iterator[tuple[int, dict[str, Any]]]:
        data, views = self.data, self.views
        for row in rows.tolist():
            values = {view.input: views[view.name].dense(slice(row, row + 1))[0] for view in self.schema.views}
            example = {"views": values, "id": str(data.ids[row])}
            if data.y is not None:
                example["label"] = data.y[row].astype(self.info.features["label"].np_dtype)
            if data.groups is not None:
                example["group"] = str(data.groups[row])
            yield row, example

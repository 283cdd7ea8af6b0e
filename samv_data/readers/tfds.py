"""A data set of TensorFlow Datasets, read as views."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from samv_data.dataset import Labels, MultiViewData
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.names import PART_OF_SPELLING
from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.schema import Schema, ViewSchema
from samv_data.splits import PARTS
from samv_data.view import View, as_view

RARE_CATEGORY = "(rare)"

Features = Mapping[str, tfds.features.FeatureConnector]


def read_tfds(name: str, reading: Reading) -> MultiViewData:
    """`name` is a registered data set, or the folder of a prepared one. Its splits become the data's own split."""
    builder = _prepared_builder(name)
    features = dict(_leaves(builder.info.features))
    metadata = builder.info.metadata or {}  # One that `tfds_builder` wrote has its schema, views and roles there.
    schema = Schema.from_dict(metadata["schema"]) if "schema" in metadata else None

    roles = _role_features(builder.info, features, reading)
    free_features = [key for key in features if key not in roles.values()]
    view_features = _view_features(reading.views or metadata.get("views"), free_features)
    part_of_split = _parts(list(builder.info.splits), reading)
    splits = list(part_of_split)
    keys = {*roles.values(), *(key for members in view_features.values() for key in members)}
    columns = _read_features(builder, {key: features[key] for key in keys}, splits)

    views: dict[str, object] = {}
    for view, members in view_features.items():
        views[view] = _as_table({key: columns[key] for key in members})
    if schema and not reading.views:
        views |= {
            stored.name: _with_stored_names(as_view(stored.name, views[stored.name]), stored) for stored in schema.views
        }

    label = roles.get("label")
    label_schema = schema if label == "label" else None
    sizes = [builder.info.splits[split].num_examples for split in splits]
    return MultiViewData(
        views,
        None if label is None else _named_labels(label, columns[label], label_schema),
        ids=columns.get(roles.get("id", "")),
        groups=columns.get(roles.get("group", "")),
        parts=np.repeat(list(part_of_split.values()), sizes) if len(splits) > 1 else None,
        order=columns.get(roles.get("order", "")),
        batches=columns.get(roles.get("batch", "")),
        types=reading.types,
        task=reading.task or (label_schema.task.name if label_schema else None),
    )


def _parts(splits: list[str], reading: Reading) -> dict[str, str]:
    """The part that each split is. If none is named as a part, the first is all the data."""
    spelled = {split: PART_OF_SPELLING[split.lower()] for split in splits if split.lower() in PART_OF_SPELLING}
    parts = dict(sorted(spelled.items(), key=lambda item: PARTS.index(item[1]))) or {splits[0]: "train"}
    if left_out := [split for split in splits if split not in parts]:
        reading.note(f"The split {quoted(left_out)} is not named as train, validation or test, and is left out.")
    return parts


def _with_stored_names(view: View, stored: ViewSchema) -> View:
    """The values are a model's inputs. Dates and texts stay the numbers that they were encoded as."""
    if stored.columns is None or stored.kind != "table":
        return replace(view, columns=stored.columns, categories=stored.categories)
    extra_inputs = enumerate(stored.column_of_input[stored.n_columns :], 1)
    columns = (*stored.columns, *(f"{stored.columns[position]}#{number}" for number, position in extra_inputs))
    categories = {
        columns[position]: (*stored.categories[columns[position]], RARE_CATEGORY)[:count]
        for position, count in stored.category_counts.items()
    }
    return replace(view, columns=columns, categories=categories, types=dict.fromkeys(categories, "category"))


def _prepared_builder(name: str) -> tfds.core.DatasetBuilder:
    try:
        is_folder = tfds.core.Path(name, "dataset_info.json").exists()
        builder = tfds.builder_from_directory(name) if is_folder else tfds.builder(name)
        if not builder.is_prepared():
            builder.download_and_prepare()
    except Exception as error:  # TFDS has no common error type.
        raise InputError(f"Cannot load {name!r} from TensorFlow Datasets: {str(error).strip()[:300]}") from error
    return builder


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The features, or the arrays, of a nested structure, each under its path."""
    for key, member in tree.items():
        if isinstance(member, Mapping | tfds.features.FeaturesDict):
            yield from _leaves(member, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", member


def _role_features(info: tfds.core.DatasetInfo, features: Features, reading: Reading) -> dict[str, str]:
    """The feature that is the label, the id, the group, the order or the batch, for each of those that there is."""
    metadata = info.metadata or {}
    label = reading.label or _default_label(info, features)
    if not isinstance(label, str | None):
        raise InputError("Name one feature of a TFDS data set as the label. It may hold several numbers.")
    named = {"label": label, "id": reading.id or metadata.get("id"), "group": reading.group or metadata.get("group")}
    named |= {"order": reading.order, "batch": reading.batch}
    roles = {role: key for role, key in named.items() if key and key != "none"}
    for key in roles.values():
        if key not in features:
            raise unknown_name("feature", key, features)
    return roles


def _default_label(info: tfds.core.DatasetInfo, features: Features) -> str | None:
    if info.supervised_keys and isinstance(info.supervised_keys[1], str):
        return info.supervised_keys[1]
    candidates = [key for key, feature in features.items() if isinstance(feature, tfds.features.ClassLabel)]
    if len(candidates) > 1:
        raise InputError(f"Any of {quoted(candidates)} could be the label. Name one, such as --label {candidates[0]}.")
    return next(iter(candidates), None)


def _view_features(views: Sequence[str] | Mapping[str, Any] | None, free: list[str]) -> dict[str, list[str]]:
    """Each view's features. The name of a nested group stands for all that is in it."""
    if not views:
        raise InputError(f"Name the features of each view, such as --views a={free[0]}. There are {quoted(free, 24)}.")
    names_by_view = views if isinstance(views, Mapping) else {name: name for name in views}
    features_by_view: dict[str, list[str]] = {}
    for view, names in names_by_view.items():
        for name in [names] if isinstance(names, str) else names:
            members = [key for key in free if key == name or key.startswith(f"{name}/")]
            if not members:
                raise unknown_name("feature", name, free)
            features_by_view.setdefault(view, []).extend(members)
    return features_by_view


def _read_features(builder: tfds.core.DatasetBuilder, features: Features, splits: list[str]) -> dict[str, np.ndarray]:
    """Each feature's values in all splits, one split after another."""
    for key, feature in features.items():
        if None in feature.shape:
            raise InputError(
                f"The feature {key!r} has no fixed shape, so it cannot be a view. Name others with --views."
            )
        limits.check_shape(f"The feature {key!r}", (builder.info.splits.total_num_examples, *feature.shape))
    batches = [dict(_leaves(tfds.as_numpy(builder.as_dataset(split=split, batch_size=-1)))) for split in splits]
    return {
        key: _decoded(feature, np.concatenate([batch[key] for batch in batches])) for key, feature in features.items()
    }


def _decoded(feature: tfds.features.FeatureConnector, values: np.ndarray) -> np.ndarray:
    if isinstance(feature, tfds.features.ClassLabel) and feature.names:
        return np.array([*feature.names, None], object)[values]
    return np.array([value.decode(errors="replace") for value in values], object) if values.dtype == object else values


def _named_labels(feature_name: str, values: np.ndarray, schema: Schema | None) -> Labels:
    if schema and not len(schema.classes):
        return schema.task.decode(values)
    return {feature_name: values} if values.ndim == 1 else values


def _as_table(columns: Mapping[str, np.ndarray]) -> np.ndarray | pd.DataFrame:
    """One feature that is a sequence or an image keeps its shape. Anything else is flattened into columns."""
    first = next(iter(columns.values()))
    if len(columns) == 1 and first.ndim > 1:
        return first if first.ndim in (3, 4) else first.reshape(len(first), -1)
    frames = []
    for key, values in columns.items():
        if values.ndim == 1:
            frames.append(pd.DataFrame({key: values}))
        else:
            frames.append(pd.DataFrame(values.reshape(len(values), -1)).add_prefix(f"{key}_"))
    return pd.concat(frames, axis=1)

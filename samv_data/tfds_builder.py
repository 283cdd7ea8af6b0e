"""Multi-view data as a data set of TensorFlow Datasets."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from samv_data.files import PathLike
from samv_data.schema import Schema
from samv_data.splits import PARTS
from samv_data.task import Task
from samv_data.view import View

Example = dict[str, Any]


class MultiView(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Each example is {"views": {name: values}, "label", "id", "group"}. The arguments are a MultiViewData's."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        name: str,
        data_dir: PathLike | None,
        views: Mapping[str, View],
        task: Task,
        y: np.ndarray | None,
        ids: np.ndarray,
        groups: np.ndarray | None,
        parts: np.ndarray | None,
    ) -> None:
        self.name = name
        self.schema = Schema.of(views, task)
        self.views = {view.input: view.align(views[view.name]) for view in self.schema.views}
        self.y, self.ids, self.groups = y, ids, groups
        self.parts = np.full(len(ids), "train") if parts is None else parts
        super().__init__(data_dir=data_dir)

    def _info(self) -> tfds.core.DatasetInfo:
        views = {
            name: tfds.features.Tensor(shape=view.values.shape[1:], dtype=np.float32)
            for name, view in self.views.items()
        }
        features = {"views": views, "id": tfds.features.Text()}
        if len(self.schema.classes):
            features["label"] = tfds.features.ClassLabel(names=[str(label) for label in self.schema.classes])
        elif self.y is not None:
            features["label"] = tfds.features.Tensor(shape=self.y.shape[1:], dtype=np.float32)
        if self.groups is not None:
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

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator[tuple[int, Example]]]:
        rows_by_part = {part: np.flatnonzero(self.parts == part) for part in PARTS}
        return {part: self._generate_examples(rows) for part, rows in rows_by_part.items() if len(rows)}

    def _generate_examples(self, rows: np.ndarray) -> Iterator[tuple[int, Example]]:
        for row in rows.tolist():
            values = {name: view.dense(slice(row, row + 1))[0] for name, view in self.views.items()}
            example: Example = {"views": values, "id": str(self.ids[row])}
            if self.y is not None:
                example["label"] = self.y[row].astype(self.info.features["label"].np_dtype)
            if self.groups is not None:
                example["group"] = str(self.groups[row])
            yield row, example

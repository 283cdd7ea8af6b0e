"""TensorFlow Datasets, in both directions."""

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds

import samv_keras as samv
from tests.helpers import make_views

VIEWS, Y = make_views(rows=12, absent=0.2)


@pytest.fixture
def offline(monkeypatch):
    """TFDS would otherwise look for the data set in its public bucket."""
    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)


def test_data_goes_through_its_tfds_builder_unchanged(tmp_path, offline):
    clinic = pd.DataFrame({"site": pd.Categorical(["x", "y"] * 6, ["never", "x", "y"]), "age": np.arange(12.0)})
    ids, parts = [f"s{row}" for row in range(12)], ["train"] * 8 + ["test"] * 4
    data = samv.MultiViewData(
        {**VIEWS, "基因": clinic}, np.array(list("pqr"))[Y], ids=ids, groups=np.arange(12) // 2, parts=parts
    )
    builder = data.tfds_builder("study", tmp_path)
    builder.download_and_prepare()
    read_back = samv.load_views(f"tfds:{builder.data_dir}")
    assert (read_back.ids.tolist(), read_back.parts.tolist(), read_back.classes[read_back.y].tolist()) == (
        ids,
        parts,
        data.classes[Y].tolist(),
    )
    assert (list(read_back.views), read_back.groups[2], read_back.views["基因"]["site"].tolist()) == (
        list(data.views),
        "1",
        ["x", "y"] * 6,
    )
    np.testing.assert_array_equal(read_back.views["a"], VIEWS["a"])
    stream = builder.as_dataset(split="train", as_supervised=True, batch_size=4)
    assert sorted(view.width for view in samv.build_model(stream).schema.views) == [2, 4, 4, 4]


class Flowers(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "petal": {"length": np.float32, "colour": tfds.features.ClassLabel(names=["red", "blue"])},
            "picture": tfds.features.Tensor(shape=(2, 2, 3), dtype=np.uint8),
            "notes": tfds.features.Sequence(np.int64),
            "kind": tfds.features.ClassLabel(names=["rose", "iris"]),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for row in range(6):
            petal = {"length": row / 2, "colour": row % 2}
            yield (
                row,
                {"petal": petal, "picture": np.full((2, 2, 3), row, "uint8"), "notes": [1] * row, "kind": row // 3},
            )


def test_any_tfds_set_becomes_views_by_naming_features(tmp_path, offline):
    builder = Flowers(data_dir=tmp_path)
    builder.download_and_prepare()
    path = f"tfds:{builder.data_dir}"
    data = samv.load_views(path, views={"shape": "petal", "look": ["picture"]}, label="kind")
    assert data.classes[data.y].tolist() == ["rose"] * 3 + ["iris"] * 3
    assert data.views["shape"].iloc[1].to_dict() == {"petal/colour": "blue", "petal/length": 0.5}
    assert data.views["look"][4].tolist() == [[[4] * 3] * 2] * 2
    for options, message in [
        ({}, "--label"),
        ({"label": "kind"}, "--views"),
        ({"label": "kind", "views": "notes"}, "no fixed shape"),
    ]:
        with pytest.raises(samv.InputError, match=message):
            samv.load_views(path, **options)

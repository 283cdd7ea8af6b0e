"""The catalogue and TensorFlow Datasets."""

import functools
import hashlib
import re
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds

import samv_keras as samv
from samv_data.catalogue import CATALOGUE
from tests.helpers import make_views

VIEWS, Y = make_views(rows=12, absent=0.2)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server that holds the one file of the set "tiny"."""
    file = tmp_path / "site" / "tiny.npz"
    file.parent.mkdir()
    np.savez(file, y=Y, **VIEWS)
    entry = {"credit": "Made up", "files": {"tiny.npz": hashlib.sha256(file.read_bytes()).hexdigest()}}
    monkeypatch.setitem(CATALOGUE, "tiny", entry)
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=file.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("SAMV_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SAMV_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield file
        server.shutdown()


def test_a_set_is_downloaded_once_and_credited(mirror):
    data = samv.load_views("catalogue:tiny")
    np.testing.assert_array_equal(data.views["z"], VIEWS["z"])
    assert "Credit: Made up." in data.source.notes
    mirror.unlink()
    assert len(samv.load_views("catalogue:tiny")) == 12


def test_a_changed_or_missing_download_is_refused_and_not_kept(mirror, tmp_path):
    mirror.write_bytes(b"something else")
    with pytest.raises(samv.InputError, match="SHA256 hash"):
        samv.load_views("catalogue:tiny")
    mirror.unlink()
    with pytest.raises(samv.InputError, match="404"):
        samv.load_views("catalogue:tiny")
    with pytest.raises(samv.InputError, match="Did you mean 'cornell'"):
        samv.load_views("catalogue:cornel")
    assert not list((tmp_path / "cache" / "tiny").iterdir())


def test_the_checksums_are_those_of_the_published_files(real_data):
    known = {(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in real_data.glob("[bl]*/*/*")}
    for entry in CATALOGUE.values():
        for address, checksum in entry["files"].items():
            assert re.match(r"[\w-]+/[\w-]+/[0-9a-f]{40}/", address)
            assert (address.rsplit("/", 1)[1], checksum) in known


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
    back = samv.load_views(f"tfds:{builder.data_dir}")
    assert (back.ids.tolist(), back.parts.tolist(), back.classes[back.y].tolist()) == (
        ids,
        parts,
        data.classes[Y].tolist(),
    )
    assert (list(back.views), back.groups[2], back.views["基因"]["site"].tolist()) == (
        list(data.views),
        "1",
        ["x", "y"] * 6,
    )
    np.testing.assert_array_equal(back.views["a"], VIEWS["a"])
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

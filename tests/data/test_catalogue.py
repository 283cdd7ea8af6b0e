"""Data sets by name, from a local server."""

import functools
import hashlib
import re
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from samv_data import InputError, load_views
from samv_data.catalogue import CATALOGUE

Y = np.arange(12) % 3
VIEWS = {"z": np.arange(48, dtype="float32").reshape(12, 4), "a": np.ones((12, 5))}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server that holds the one file of the set "tiny"."""
    file = tmp_path / "site" / "tiny.npz"
    file.parent.mkdir()
    np.savez(file, y=Y, **VIEWS)
    entry = {"credit": "Made up", "files": {"tiny.npz": hashlib.sha256(file.read_bytes()).hexdigest()}}
    monkeypatch.setitem(CATALOGUE, "tiny", entry)
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=file.parent)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        monkeypatch.setenv("SAMV_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SAMV_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield file
        server.shutdown()


def test_a_set_is_downloaded_once_and_credited(mirror):
    data = load_views("catalogue:tiny")
    np.testing.assert_array_equal(data.views["z"], VIEWS["z"])
    assert "Credit: Made up." in data.source.notes
    mirror.unlink()
    assert len(load_views("catalogue:tiny")) == 12


def test_a_changed_or_missing_download_is_refused_and_not_kept(mirror, tmp_path):
    mirror.write_bytes(b"something else")
    with pytest.raises(InputError, match="SHA256 hash"):
        load_views("catalogue:tiny")
    mirror.unlink()
    with pytest.raises(InputError, match="404"):
        load_views("catalogue:tiny")
    with pytest.raises(InputError, match="Did you mean 'cornell'"):
        load_views("catalogue:cornel")
    assert not list((tmp_path / "cache" / "tiny").iterdir())


def test_the_checksums_are_those_of_the_published_files(real_data):
    known = {(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in real_data.glob("[bl]*/*/*")}
    for entry in CATALOGUE.values():
        for address, checksum in entry["files"].items():
            assert re.match(r"[\w-]+/[\w-]+/[0-9a-f]{40}/", address)
            assert (address.rsplit("/", 1)[1], checksum) in known

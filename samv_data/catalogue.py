"""Public data sets by name. catalogue.json pins each file to a commit of a public repository, and to its SHA-256."""

import json
import os
from importlib import resources
from pathlib import Path, PurePosixPath

from samv_data.errors import InputError, unknown_name

HOST = "https://raw.githubusercontent.com"
CATALOGUE = json.loads((resources.files("samv_data") / "catalogue.json").read_text())


def fetch(name: str) -> tuple[list[Path], str]:
    """The data set's files, downloaded once into the cache, and a sentence that credits its authors."""
    import pooch  # Slow to import, and most data is not downloaded.

    if name not in CATALOGUE:
        raise unknown_name("data set in the catalogue", name, CATALOGUE)
    entry = CATALOGUE[name]
    cache = Path(os.environ.get("SAMV_CACHE") or pooch.os_cache("samv-keras"), name)
    host = os.environ.get("SAMV_MIRROR", HOST).rstrip("/")
    files = []
    for address, checksum in entry["files"].items():
        url = f"{host}/{address}"
        try:
            file = pooch.retrieve(url, known_hash=f"sha256:{checksum}", fname=PurePosixPath(address).name, path=cache)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot fetch {url}: {error} Put the file into {cache} yourself, or set SAMV_MIRROR."
            ) from error
        files.append(Path(file))
    return files, f"Credit: {entry['credit']}."

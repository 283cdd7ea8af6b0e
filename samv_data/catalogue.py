"""Public data sets by name. catalogue.json pins each file to a commit of a public repository, and to its SHA-256."""

import json
import os
from importlib import resources
from pathlib import Path, PurePosixPath

import pooch

from samv_data.errors import InputError, unknown_name

HOST = "https://raw.githubusercontent.com"
CATALOGUE = json.loads((resources.files("samv_data") / "catalogue.json").read_text())


def fetch(name: str) -> tuple[list[Path], str]:
    """The set's files, downloaded once into the cache, and the credit that it is owed."""
    if name not in CATALOGUE:
        raise unknown_name("data set in the catalogue", name, CATALOGUE)
    cache = Path(os.environ.get("SAMV_CACHE") or pooch.os_cache("samv-keras"), name)
    files = []
    for address, checksum in CATALOGUE[name]["files"].items():
        url, file = f"{os.environ.get('SAMV_MIRROR', HOST).rstrip('/')}/{address}", PurePosixPath(address).name
        try:
            files.append(Path(pooch.retrieve(url, f"sha256:{checksum}", file, cache)))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot fetch {url}: {error} Put the file into {cache} yourself, or set SAMV_MIRROR."
            ) from error
    return files, f"Credit: {CATALOGUE[name]['credit']}."

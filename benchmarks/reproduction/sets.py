"""The paper's sets, from a folder or downloaded, and a synthetic one for the quick mode."""

import os
from pathlib import Path

import numpy as np
import pooch

import samv_keras as samv
from benchmarks.accuracy import cases

CATALOGUE_NAMES = {"leaves": "leaves100"}  # The others are there under their own names.

# Extended Yale B (Georghiades, Belhumeur and Kriegman; Lee, Ho and Kriegman). It is not in the library's catalogue,
# since it holds images by person and no views.
YALE_B_HOST = "https://raw.githubusercontent.com"
YALE_B_ADDRESS = "en-casa/ece759-project/7a56550d9f06b0d1a7d33c93e33c4d6ed1dc3517/code/YaleB/data/YaleB.mat"
YALE_B_SHA256 = "b4cd4f1afe5dcfe2e86f711a5ae3a43a7dfccdea20c0338d080ea0d299cc705f"


def load(name: str, root: Path | None) -> samv.MultiViewData:
    """From its folder within `root`. With no `root`, it is downloaded once."""
    if root is not None:
        folder = cases.folder_of(name, root)
        if not any(folder.glob("*.mat")):
            raise samv.InputError(
                f"Expected the .mat file of {name} in {folder}. Put it there, or name no data folder."
            )
        samples = cases.read(name, root)
    elif name == "yaleface":
        samples = cases.read_yale_face(download_yale_b())
    else:
        samples = cases.as_samples(name, samv.load_views(f"catalogue:{CATALOGUE_NAMES.get(name, name)}"))
    return samv.MultiViewData(samples.views, samples.y)


def download_yale_b() -> Path:
    """SAMV_CACHE and SAMV_MIRROR apply, as they do to the catalogue."""
    cache = Path(os.environ.get("SAMV_CACHE") or pooch.os_cache("samv-keras"), "yaleb")
    host = os.environ.get("SAMV_MIRROR", YALE_B_HOST).rstrip("/")
    url = f"{host}/{YALE_B_ADDRESS}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{YALE_B_SHA256}", "YaleB.mat", cache))
    except (OSError, ValueError) as error:
        raise samv.InputError(
            f"Cannot fetch {url}: {error} Put the file into {cache} yourself, or set SAMV_MIRROR."
        ) from error


def synthetic() -> samv.MultiViewData:
    """Counts in two views, whose rates depend on the class."""
    random = np.random.default_rng(0)
    y = np.arange(45) % 3
    views = []
    for width in (10, 12):
        rates_by_class = random.gamma(1, 4, (3, width))
        views.append(random.poisson(rates_by_class[y]))
    return samv.MultiViewData(views, y)

"""The paper's sets from a folder or the catalogue, and a made one for the quick mode."""

import shutil
from pathlib import Path

import numpy as np

import samv_keras as samv
from benchmarks.accuracy import cases
from samv_data import catalogue

ENTRIES = {"leaves": "leaves100", "yaleface": "yaleb"}
# Not in the library's catalogue, since it holds images by person and no views.
YALE_B = {
    "credit": "Extended Yale B (Georghiades, Belhumeur and Kriegman; Lee, Ho and Kriegman)",
    "files": {
        "en-casa/ece759-project/7a56550d9f06b0d1a7d33c93e33c4d6ed1dc3517/code/YaleB/data/YaleB.mat": (
            "b4cd4f1afe5dcfe2e86f711a5ae3a43a7dfccdea20c0338d080ea0d299cc705f"
        )
    },
}


def load(name: str, folder: Path | None, out: Path) -> samv.MultiViewData:
    """With no `folder`, the catalogue's file is laid out in one within `out`."""
    root = folder or out / "data"
    own = root / "benchmarks" / cases.FOLDERS.get(name, name)
    if folder is None:
        catalogue.CATALOGUE.setdefault("yaleb", YALE_B)
        (file,), _ = catalogue.fetch(ENTRIES.get(name, name))
        own.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, own / file.name)
    elif not any(own.glob("*.mat")):
        raise samv.InputError(f"Expected the .mat file of {name} in {own}. Put it there, or name no data folder.")
    return samv.MultiViewData(*cases.read(name, root))


def made() -> samv.MultiViewData:
    """Counts in two views, whose rates depend on the class."""
    random, y = np.random.default_rng(0), np.arange(45) % 3
    return samv.MultiViewData([random.poisson(random.gamma(1, 4, (3, width))[y]) for width in (10, 12)], y)

"""Captioned pictures, from a table of captions and a folder or a .zip of the pictures."""

import reprlib
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from samv_keras import InputError
from seq2seq.text import Line, tokenise

COLUMNS = ("image", "split", "caption")
SPLITS = ("train", "val", "test")
SIDE = 64
COLOUR_NAMES = ("red", "green", "blue")


@dataclass(frozen=True)
class Photographs:
    """`images` is (pictures, side, side, 3). Each picture has one or more captions."""

    images: np.ndarray
    captions: list[list[Line]]

    def all_captions(self) -> list[Line]:
        return [caption for captions in self.captions for caption in captions]


def read(captions_path: Path, images_path: Path) -> list[Photographs]:
    """The training, validation and test pictures. Captions are put in lower case."""
    table = _read_table(captions_path)
    _check_table(table, captions_path)
    rows_by_split = [table[table["split"] == split] for split in SPLITS]
    try:
        if not images_path.is_file():
            return [_read_pictures(rows, images_path) for rows in rows_by_split]
        with zipfile.ZipFile(images_path) as archive:
            return [_read_pictures(rows, zipfile.Path(archive)) for rows in rows_by_split]
    except (OSError, KeyError, zipfile.BadZipFile, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the pictures in {images_path}: {error}") from None


def synthetic(size: int, seed: int) -> Photographs:
    """Small fields of one colour, with noise."""
    colours = np.arange(size) % len(COLOUR_NAMES)
    images = np.random.default_rng(seed).integers(50, size=(size, 16, 16, 3))
    images[np.arange(size), :, :, colours] += 200
    captions = [[["a", "field", "of", COLOUR_NAMES[colour]]] for colour in colours]
    return Photographs(images.astype("uint8"), captions)


def _read_table(path: Path) -> pd.DataFrame:
    """With its headings in lower case, no spaces around its cells, and no blank rows."""
    try:
        table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text with tabs: {error}") from None
    table = table.rename(columns=lambda name: name.strip().lower()).map(str.strip)
    return table[(table != "").any(axis=1)]


def _check_table(table: pd.DataFrame, path: Path) -> None:
    if not set(COLUMNS) <= set(table.columns):
        raise InputError(f"Expected the columns {_listed(COLUMNS)} with tabs in {path}, not {_listed(table.columns)}.")

    has_swallowed_rows = table["caption"].str.contains(r"(?s)\n.*\t")
    is_unusable = (table["caption"] == "") | has_swallowed_rows
    if is_unusable.any():
        names = _listed(table["image"][is_unusable])
        raise InputError(f"In {path}, a caption of {names} is empty, or opens a quote that swallows later rows.")

    splits = set(table["split"])
    if unknown := sorted(splits - set(SPLITS)):
        raise InputError(f"Unknown split {unknown[0]!r} in {path}. Expected one of {_listed(SPLITS)}.")
    if missing := sorted(set(SPLITS) - splits):
        raise InputError(f"{path} has no row with the split {missing[0]!r}.")
    splits_per_image = table.groupby("image")["split"].nunique()
    if (splits_per_image > 1).any():
        raise InputError(f"{path} has {_listed(splits_per_image.index[splits_per_image > 1])} in more than one split.")


def _listed(names: Iterable[str]) -> str:
    """The first few."""
    return reprlib.repr(list(names))


def _read_pictures(rows: pd.DataFrame, folder: Path | zipfile.Path) -> Photographs:
    images = []
    captions = []
    for name, texts in rows.groupby("image", sort=False)["caption"]:
        with (folder / name).open("rb") as file, Image.open(file) as image:
            upright = ImageOps.exif_transpose(image)
            images.append(np.asarray(upright.convert("RGB").resize((SIDE, SIDE))))
        captions.append([tokenise(text.lower(), f"A caption of {name}") for text in texts])
    return Photographs(np.stack(images), captions)

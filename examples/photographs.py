"""Captioned pictures, from a table of captions and a folder or a .zip of the pictures."""

import zipfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from samv_data.errors import quoted, unknown_name
from samv_keras import InputError
from seq2seq.text import Line, tokens

COLUMNS, SPLITS = ("image", "split", "caption"), ("train", "val", "test")
SIDE = 64


@dataclass(frozen=True)
class Photographs:
    """`images` is (pictures, side, side, 3). Each picture has one or more captions."""

    names: list[str]
    images: np.ndarray
    captions: list[list[Line]]


def read(captions: Path, images: Path) -> list[Photographs]:
    """The training, validation and test pictures. Captions are put in lower case."""
    table = _table(captions)
    try:
        with zipfile.ZipFile(images) if images.is_file() else nullcontext() as archive:
            root = zipfile.Path(archive) if isinstance(archive, zipfile.ZipFile) else images
            return [_part(table[table["split"] == split], root) for split in SPLITS]
    except (OSError, KeyError, zipfile.BadZipFile, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the pictures in {images}: {error}") from None


def _table(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text with tabs: {error}") from None
    table = table.rename(columns=lambda name: name.strip().lower()).map(str.strip)
    table = table[(table != "").any(axis=1)]
    if not {*COLUMNS} <= {*table.columns}:
        raise InputError(f"Expected the columns {quoted(COLUMNS)} with tabs in {path}, not {quoted(table.columns)}.")
    if len(odd := table["image"][table["caption"].str.contains(r"^$|(?s:\n.*\t)")]):
        raise InputError(f"In {path}, a caption of {quoted(odd)} is empty, or opens a quote that swallows later rows.")
    for split in sorted({*table["split"]} - {*SPLITS}):
        raise unknown_name(f"split in {path}", split, SPLITS)
    for split in sorted({*SPLITS} - {*table["split"]}):
        raise InputError(f"{path} has no row with the split {split!r}.")
    if len(twice := table.groupby("image")["split"].nunique().loc[lambda counts: counts > 1]):
        raise InputError(f"{path} has {quoted(twice.index)} in more than one split.")
    return table


def _part(rows: pd.DataFrame, root: Path | zipfile.Path) -> Photographs:
    names, images, captions = [], [], []
    for name, own in rows.groupby("image", sort=False)["caption"]:
        with (root / name).open("rb") as file, Image.open(file) as image:
            images.append(np.asarray(ImageOps.exif_transpose(image).convert("RGB").resize((SIDE, SIDE))))
        names.append(name)
        captions.append([tokens(caption.lower(), f"A caption of {name}") for caption in own])
    return Photographs(names, np.stack(images), captions)


def made(count: int, seed: int) -> Photographs:
    """Small fields of one colour, with noise."""
    random, colours = np.random.default_rng(seed), np.arange(count) % 3
    images = random.integers(50, size=(count, 16, 16, 3)) + 200 * np.eye(3, dtype=int)[colours][:, None, None]
    captions = [[["a", "field", "of", ("red", "green", "blue")[colour]]] for colour in colours]
    return Photographs([f"{at}.png" for at in range(count)], images.astype("uint8"), captions)

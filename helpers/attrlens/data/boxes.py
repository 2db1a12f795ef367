"""Turning upstream box annotations into corners, as shares of an image's width and height."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

import pandas as pd
from PIL import Image

from attrlens.data.manifests import CORNERS
from attrlens.files import read_text
from attrlens.paths import MANIFESTS, inside

type Download = Callable[[str, str, str], Path]  # source, upstream path, local path
SMALLEST = 0.02  # share of the image that a COCO box must exceed


def _cub(table: pd.DataFrame, folder: Path, download: Download) -> pd.DataFrame:
    """CUB numbers its images in one file, and gives x, y, width, height in pixels in another."""

    def lines(name: str) -> list[list[str]]:
        file = download(table["source"].iloc[0], f"data/CUB_200_2011/{name}", f"annotations/{name}")
        return [line.split() for line in read_text(file).strip().splitlines()]

    numbers = {PurePosixPath(path).name: number for number, path in lines("images.txt")}
    pixels = {number: list(map(float, box)) for number, *box in lines("bounding_boxes.txt")}
    corners = []
    for row in table.itertuples():
        x, y, w, h = pixels[numbers[PurePosixPath(row.upstream).name]]
        with Image.open(inside(folder, row.path)) as image:
            width, height = image.size
        corners.append((x / width, y / height, (x + w) / width, (y + h) / height))
    return _tidy(table.join(pd.DataFrame(corners, columns=CORNERS)))


def _yolo(table: pd.DataFrame, folder: Path, download: Download) -> pd.DataFrame:
    """One file per image, with a line per box: class, centre, width and height, as shares."""
    names = read_text(MANIFESTS / "labels" / "coco.txt").splitlines()
    rows = []
    for row in table.to_dict("records"):
        image = PurePosixPath(row["upstream"])
        name = f"{image.parent.name}/{image.stem}.txt"
        file = download(row["source"], f"object_detection/labels/{name}", f"annotations/{name}")
        for line in read_text(file).strip().splitlines():
            number, x, y, w, h = map(float, line.split())
            if w * h > SMALLEST:
                corners = zip(CORNERS, (x - w / 2, y - h / 2, x + w / 2, y + h / 2), strict=True)
                rows.append(row | {"label": names[int(number)]} | dict(corners))
    return _tidy(pd.DataFrame(rows))


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    table[CORNERS] = table[CORNERS].clip(0, 1).round(4)
    return table[["path", "label", "split", *CORNERS, "source", "upstream", "sha256"]]


READERS = {"cub": _cub, "yolo": _yolo}

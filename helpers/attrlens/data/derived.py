"""Images made from other images, or from nothing: box crops, recolourings and two-colour textures.

They are files in the cache folder, so that they take the same road to the encoder as any other.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageColor

from attrlens.data.decode import decode, square
from attrlens.data.imageset import ImageSet
from attrlens.data.manifests import CORNERS, read_index
from attrlens.encoder.digests import digest, file_digests
from attrlens.files import replacing
from attrlens.paths import MANIFESTS, cache_dir

HUES = {"red": 0, "orange": 28, "yellow": 52, "green": 110, "blue": 220, "purple": 280}  # degrees
COLOURS = ("red", "green", "blue", "yellow", "purple", "orange", "black", "white")
PATTERNS = ("dots", "stripes", "grid")
_SIDE = 448  # derived images need be no larger than any encoder's input


@cache
def _recipes() -> bytes:
    """This file's own hash, which is part of every name: a changed recipe makes new images."""
    return digest(Path(__file__).read_bytes())


def _file(make: Callable[[], Image.Image], *key: object) -> str:
    path = cache_dir() / "derived" / f"{digest(_recipes() + repr(key).encode()).hex()}.png"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            make().save(draft, compress_level=1)
    return str(path)


def _derive(
    images: ImageSet, name: str, change: Callable[..., Image.Image], settings: list
) -> ImageSet:
    rows = zip(images.paths, file_digests(images.paths), settings, strict=True)
    paths = [
        _file(partial(change, path, one), change.__name__, key, one) for path, key, one in rows
    ]
    return replace(images, name=f"{images.name} {name}", table=images.table.assign(path=paths))


def _crop(path: str, box: list[float]) -> Image.Image:
    image = decode(path, _SIDE)
    left, top, right, bottom = np.multiply(box, image.size * 2).round().astype(int).tolist()
    return image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def crops(images: ImageSet) -> ImageSet:
    """Each box of a set with boxes, as an image of its own."""
    return _derive(images, "crops", _crop, images.table[CORNERS].to_numpy().tolist())


def _paint(path: str, degrees: int) -> Image.Image:
    image = decode(path, _SIDE)
    _, saturation, value = square(image, min(_SIDE, *image.size)).convert("HSV").split()
    hue = Image.new("L", value.size, round(degrees * 255 / 360))
    return Image.merge("HSV", (hue, saturation, value)).convert("RGB")


def painted(images: ImageSet, colour: str) -> ImageSet:
    """The same images with every pixel's hue set to one of ``HUES``. Saturation and value stay."""
    return _derive(images, colour, _paint, [HUES[colour]] * len(images))


def usual_colours() -> pd.DataFrame:
    """By class name, produce's usual ``colour`` and the nearest ``hue`` of ``HUES``. Model-labelled."""
    return read_index(MANIFESTS / "labels" / "colours.csv").set_index("name")


def _texture(pattern: str, foreground: str, background: str) -> Image.Image:
    y, x = np.mgrid[:_SIDE, :_SIDE] % 64
    masks = {
        "dots": (x - 32) ** 2 + (y - 32) ** 2 < 18**2,
        "stripes": abs(x - 32) < 8,
        "grid": (abs(x - 32) < 5) | (abs(y - 32) < 5),
    }
    front, back = ImageColor.getrgb(foreground), ImageColor.getrgb(background)
    return Image.fromarray(
        np.where(masks[pattern][..., None], front, back).astype(np.uint8)
    ).reduce(2)


def two_colour_textures() -> ImageSet:
    """Every pattern in every ordered pair of colours. The pattern covers about a quarter."""
    rows = [(p, *pair) for p in PATTERNS for pair in itertools.permutations(COLOURS, 2)]
    table = pd.DataFrame(rows, columns=["pattern", "foreground", "background"])
    paths = [_file(partial(_texture, *row), *row) for row in rows]
    return ImageSet("generated textures", table.assign(path=paths, source="generated"))

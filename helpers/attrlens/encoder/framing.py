"""From a picture of any shape to the squares that a model reads."""

import math

import numpy as np
from PIL import Image

from attrlens.data.decode import square

MAX_TILES = 16


def is_long(image: Image.Image) -> bool:
    """Whether a centre crop would lose more than half of the picture."""
    return max(image.size) > 2 * min(image.size)


def stock_square(image: Image.Image, side: int, mode: str, resample: str) -> Image.Image:
    """What open_clip makes of a picture in this resize mode."""
    if mode != "longest":
        return square(image, side, mode == "shortest", resample)
    width, height = (max(1, round(length / (max(image.size) / side))) for length in image.size)
    padded = Image.new("RGB", (side, side))
    fitted = image.resize((width, height), Image.Resampling[resample.upper()])
    padded.paste(fitted, ((side - width) // 2, (side - height) // 2))
    return padded


def tiles(image: Image.Image, side: int, resample: str) -> list[Image.Image]:
    """The fewest evenly spaced squares that cover a picture. A very long strip is squeezed."""
    short, long = sorted(image.size)
    count = min(math.ceil(long / short), MAX_TILES)
    length = max(short, long // count)
    spans = [(at, at + length) for at in np.linspace(0, long - length, count).tolist()]
    boxes = [(a, 0, b, short) if image.width == long else (0, a, short, b) for a, b in spans]
    return [image.resize((side, side), Image.Resampling[resample.upper()], box) for box in boxes]

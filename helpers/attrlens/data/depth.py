"""From more than 8 bits a channel to 8.

Scientific cameras write 8, 10, 12 or 14 bits into a 16-bit file, and the file does not say which.
White is taken to be the top of the narrowest of those ranges that holds the picture.
"""

import sys
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from attrlens.data.headers import open_header

_HOT_PIXELS = 0.001  # the share of values that may lie above white
_BAND = 2**22  # pixels that are converted at a time
# Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one.
_OPPOSITE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def bands(image: Image.Image) -> Iterator[tuple[int, int, int, int]]:
    """Boxes that cover a picture, so that a step need not copy all of a huge one."""
    rows = max(1, _BAND // image.width)
    for top in range(0, image.height, rows):
        yield 0, top, image.width, min(top + rows, image.height)


def grey_in_eight_bits(image: Image.Image) -> Image.Image:
    """A picture of integers or floats, in mode ``L``."""
    ranges = [(v.min(), v.max()) for v in (np.asarray(image.crop(box)) for box in bands(image))]
    low, high, white = np.min(ranges), np.max(ranges), 1 if image.mode == "F" else 65535
    if not (low >= 0 and high <= white):
        raise ValueError(
            f"its values run from {low:g} to {high:g}, outside 0 to {white}; save it with 8 bits"
        )
    clear = image.info.get("transparency", -1)
    if image.mode != "F":
        parts = (np.asarray(image.crop(box)) for box in bands(image))
        white = _white(values[values != clear] for values in parts)
    result = Image.new("L", image.size)
    for box in bands(image):
        values = np.asarray(image.crop(box))
        result.paste(Image.fromarray(_scaled(np.where(values == clear, white, values), white)), box)
    tags = getattr(image, "tag_v2", {})  # Pillow inverts a TIFF whose zero is white at 8 bits only
    inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return ImageOps.invert(result) if inverted else result


def has_deep_colour(opened: ImageFile.ImageFile, content: bytes) -> bool:
    """Whether Pillow will drop the low bytes of this file, which is not loaded yet."""
    if opened.mode not in ("RGB", "RGBA", "LA"):
        return False
    match opened.format:
        case "PNG":
            return content[24] == 16
        case "TIFF":
            return 16 in np.ravel(opened.getexif().get(ExifTags.Base.BitsPerSample, 8))
        case "PPM":
            return opened.tile[0].args == ("RGB", 65535)
        case "JPEG2000":
            return content[content.find(b"\xff\x4f\xff\x51") + 42] == 15
    return False


def colour_in_eight_bits(high: Image.Image, path: str, content: bytes) -> Image.Image:
    """Mend a 16-bit colour picture in place, if its ``high`` bytes alone are near black."""
    colours = 1 if high.mode == "LA" else 3
    counts = np.reshape(high.histogram(), (-1, 256))[:colours].sum(0)
    if counts[64:].sum() > _HOT_PIXELS * counts.sum():
        return high
    low = _low_bytes(path, content)
    if low is None:
        raise ValueError(
            f"its values lie within 0 to {256 * np.flatnonzero(counts)[-1] + 255} of 65535, which "
            "is near black; save it with 8 bits"
        )

    def values(box: tuple[int, int, int, int]) -> np.ndarray:
        return 256 * np.asarray(high.crop(box), np.uint16) + np.asarray(low.crop(box))

    white = _white(values(box)[..., :3] for box in bands(high))
    whites = [white] * 3
    if high.mode == "RGBA":
        whites.append(_white(values(box)[..., 3] for box in bands(high)))
    for box in bands(high):
        high.paste(Image.fromarray(_scaled(values(box), np.array(whites))), box)
    return high


def _low_bytes(path: str, content: bytes) -> Image.Image | None:
    """The picture of the low bytes, where the channels are interleaved as PNG and TIFF have them."""
    with open_header(path, content) as image:
        if image.format == "TIFF" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
            return None
        for index, tile in enumerate(image.tile):
            layout, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
            if str(layout)[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
                return None
            layout = str(layout)[:-1] + _OPPOSITE[str(layout)[-1]]
            image.tile[index] = tile._replace(args=(layout, *rest) if rest else layout)
        image.load()
    return image


def _white(parts: Iterator[np.ndarray]) -> int:
    counts = sum((np.bincount(p.ravel(), minlength=2**16) for p in parts), np.zeros(2**16, int))
    if counts[::257].sum() == counts.sum():  # 8 bits stretched to 16, however dark
        return 65535
    spare = _HOT_PIXELS * counts.sum()
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if counts[2**bits :].sum() <= spare)


def _scaled(values: np.ndarray, white: int | np.ndarray) -> np.ndarray:
    return np.rint(values * np.float32(255 / white)).clip(0, 255).astype(np.uint8)

"""From a file's bytes to the RGB picture that a person would see."""

import functools
import io
import itertools
import re
import zlib

import numpy as np
from PIL import ExifTags, Image, ImageCms

from attrlens.data import depth
from attrlens.data.headers import DAMAGED, open_header, pillow_settings, read_bytes

__all__ = ["DAMAGED", "decode", "open_header", "square"]

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(path: str, side: int | None = None, content: bytes | None = None) -> Image.Image:
    """The picture upright, in 8-bit sRGB, on white.

    Given the ``side`` that will be needed, a much larger JPEG is decoded at reduced size.
    """
    with pillow_settings:
        image = _load(path, side, read_bytes(path) if content is None else content)
        turn, profile = _turn(image), image.info.get("icc_profile")
        if image.mode.startswith("I") or image.mode == "F":
            image = depth.grey_in_eight_bits(image)
        image = _on_white_in_srgb(image, profile)
        for applied in ("exif", "icc_profile"):  # or saving it would ask for them again
            image.info.pop(applied, None)
        return image if turn is None else image.transpose(turn)


def _load(path: str, side: int | None, content: bytes) -> Image.Image:
    with open_header(path, content) as image:
        deep = depth.has_deep_colour(image, content)
        try:
            _load_pixels(image, side)
        except OSError:
            if image.format not in ("JPEG", "MPO") or not _lacks_only_its_end(path, content):
                raise
        else:
            return depth.colour_in_eight_bits(image, path, content) if deep else image
    with open_header(path, content + b"\xff\xd9") as image:
        return _load_pixels(image, side)


def _load_pixels(image: Image.Image, side: int | None) -> Image.Image:
    # A camera's JPEG decodes several times faster at a quarter of its size or less. That moves
    # pixels by a rounding error, so smaller files, which gain little, are decoded in full.
    if side and min(image.size) >= 10 * side:
        image.draft(None, (5 * side // 2,) * 2)
    image.load()
    return image


def _lacks_only_its_end(path: str, jpeg: bytes) -> bool:
    """Whether all of a JPEG's pixels are there: if so, what follows them makes no difference."""
    sums, jpeg = set(), jpeg.removesuffix(b"\xff")
    for filler in (b"\x00", b"\xaa", b"\xfe"):
        with open_header(path, jpeg) as image:
            progressive, channels = "progressive" in image.info, len(image.getbands())
        if progressive and _finished_coefficients(jpeg) < 64 * channels:
            return False
        with open_header(path, jpeg + 16 * filler + b"\xff\xd9" * progressive) as image:
            sums.add(tuple(zlib.crc32(image.crop(box).tobytes()) for box in depth.bands(image)))
    return len(sums) == 1


def _finished_coefficients(jpeg: bytes) -> int:
    """How many coefficients of a block a progressive JPEG's scans take to their last bit."""
    scans = re.compile(rb"\xff\xda\x00.([\x01-\x04])(?=(.{5,11}))", re.DOTALL)
    count = 0
    for channels, header in scans.findall(jpeg, jpeg.rfind(b"\xff\xc2\x00")):
        first, last, bits = header[2 * ord(channels) :][:3].ljust(3, b"\xff")
        count += 0 if bits & 15 else ord(channels) * (last - first + 1)
    return count


def _turn(image: Image.Image) -> Image.Transpose | None:
    """What sets the picture upright. No other tag is read, since any may be mistyped."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        value = value[0] if isinstance(value, bytes | tuple) and value else value
        return _TURNS.get(int(value))
    except DAMAGED:
        return None


def _on_white_in_srgb(image: Image.Image, profile: object) -> Image.Image:
    space = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    to_srgb = _to_srgb(profile, space) if isinstance(profile, bytes) else None
    clear = image.has_transparency_data
    if not to_srgb and not clear:
        return image if image.mode == "RGB" else image.convert("RGB")
    result = Image.new("RGB", image.size, "white")
    for box in depth.bands(image):
        band = image.crop(box).convert("RGBA") if clear else image.crop(box)
        colours = to_srgb.apply(band.convert(space)) if to_srgb else band
        result.paste(colours, box, band if clear else None)
    return result


@functools.lru_cache(maxsize=16)
def _to_srgb(profile: bytes, space: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is damaged, is of another colour space, or is sRGB under any name."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), space, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    colours = np.array([list(itertools.product(range(0, 256, 17), repeat=3))], np.uint8)
    chart = Image.fromarray(colours).convert(space)
    change = np.asarray(transform.apply(chart), int) - np.asarray(chart.convert("RGB"))
    return transform if abs(change).mean() > 0.5 else None


def square(
    image: Image.Image, side: int, crop: bool = True, resample: str = "bicubic"
) -> Image.Image:
    """CLIP's resize and centre crop in one step, or a squeeze of the whole picture.

    Only the part that is kept is resampled, so a panorama costs no more than a photo.
    """
    method = Image.Resampling[resample.upper()]
    if not crop:
        return image.resize((side, side), method)
    width, height = image.size
    across, down = (int(side * length / min(image.size)) for length in image.size)
    left, top = round((across - side) / 2), round((down - side) / 2)
    box = (
        left * width / across,
        top * height / down,
        (left + side) * width / across,
        (top + side) * height / down,
    )
    return image.resize((side, side), method, box)

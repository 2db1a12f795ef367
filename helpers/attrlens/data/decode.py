"""From a file's bytes to the RGB picture that a person would see."""

import io
import warnings
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

from attrlens.errors import AttrlensError

MAX_PIXELS = 250_000_000
MAX_IMAGE_BYTES = 2**30
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
# What Pillow's decoders raise on a damaged file.
DAMAGED = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

pillow_heif.register_heif_opener()
# Pillow's own limit is below a 200-megapixel phone photo. It refuses at twice this figure.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_bytes(path: str) -> bytes:
    """An image file's content."""
    if Path(path).stat().st_size > MAX_IMAGE_BYTES:
        raise AttrlensError(f"{path} is over the limit of {MAX_IMAGE_BYTES >> 20} MB.")
    return Path(path).read_bytes()


def open_header(path: str, content: bytes | None = None) -> Image.Image:
    """Open an image without decoding it, refusing one past the pixel limit."""
    try:
        return Image.open(path if content is None else io.BytesIO(content), formats=FORMATS)
    except Image.DecompressionBombError:
        raise AttrlensError(
            f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Reduce it first."
        ) from None


def decode(path: str, side: int, content: bytes | None = None) -> Image.Image:
    """The picture upright, in 8-bit RGB, on white. ``side`` is the size that will be needed."""
    with open_header(path, content) as opened:
        # A camera's JPEG decodes several times faster at a quarter of its size or less. That moves
        # pixels by a rounding error, so smaller files, which gain little, are decoded in full.
        if min(opened.size) >= 10 * side:
            opened.draft(None, (5 * side // 2,) * 2)
        opened.load()
        ImageOps.exif_transpose(opened, in_place=True)
    image: Image.Image = opened
    if image.mode.startswith("I") or image.mode == "F":
        image = _eight_bit(image)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        try:
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
        except ImageCms.PyCMSError as error:
            raise ValueError(f"its colour profile is damaged: {error}") from None
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    values = np.asarray(image, dtype=np.float32)
    white = 1 if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values lie outside 0 to {white}; save it with 8 or 16 bits")
    if "transparency" in image.info:
        values = np.where(values == image.info["transparency"], white, values)
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))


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

"""Images in memory become files in the cache, so that they take the same road as any other."""

import hashlib
import os
import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from attrlens.errors import AttrlensError
from attrlens.files import replacing, writing
from attrlens.paths import cache_dir

CHANNELS = (1, 3, 4)
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_TIFF_MODES = ("CMYK", "LAB", "F", "I", "I;16B", "I;16L")
_ROUNDING = 1e-3  # how far a resized float image may stray outside 0 to 1


def is_tensor(value: object) -> bool:
    """Whether this is a torch tensor, without waiting for torch to load."""
    return hasattr(value, "detach") and hasattr(value, "numpy")


def as_path(image: Any) -> str:
    """The file of a path, a PIL image, an array, a tensor, or an image file's bytes."""
    if isinstance(image, Mapping) and set(image) == {"bytes", "path"}:  # as Hugging Face has it
        image = image["bytes"] or image["path"]
    if isinstance(image, str | os.PathLike):
        path = os.path.abspath(os.path.expanduser(image))
        if not image or os.path.isdir(path):
            raise AttrlensError(f"{os.fspath(image)!r} is not an image file.")
        return path
    if isinstance(image, bytes):
        return _stored(image, ".image", lambda draft: draft.write_bytes(image))
    if isinstance(image, Image.Image):
        return _store_picture(image)
    if hasattr(image, "__array__"):
        return _store_picture(Image.fromarray(_pixels(image)))
    raise AttrlensError(f"Expected a path, a PIL image or an array, not {type(image).__name__}.")


def _stored(content: bytes, suffix: str, write: Callable[[Path], object]) -> str:
    path = cache_dir() / "images" / (hashlib.sha256(content).hexdigest()[:32] + suffix)
    if not path.exists():
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            write(draft)
    return str(path)


def _store_picture(image: Image.Image) -> str:
    """Keep the pixels, and of the metadata only what changes how they look."""
    try:
        image.load()
    except (OSError, ValueError, SyntaxError, AssertionError, AttributeError) as error:
        raise AttrlensError(f"The PIL image is closed or damaged: {error}") from None
    if not all(image.size):
        raise AttrlensError("The image has no pixels.")
    orientation = _orientation(image)
    if image.mode not in _PNG_MODES + _TIFF_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    kept: dict[str, Any] = {
        key: image.info[key] for key in ("icc_profile", "transparency") if key in image.info
    }
    if orientation in range(2, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        kept["exif"] = exif.tobytes()
    content = (
        repr((image.mode, image.size, image.getpalette(None), kept)).encode() + image.tobytes()
    )
    suffix = ".png" if image.mode in _PNG_MODES else ".tif"
    # A copy forgets the tags of the file that it came from, which Pillow would write again.
    return _stored(
        content, suffix, lambda draft: image.copy().save(draft, compress_level=1, **kept)
    )


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, however its tag is typed. Damaged EXIF leaves the picture as it is."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        return int(value[0] if isinstance(value, bytes | tuple) else value)
    except SyntaxError, ValueError, TypeError, IndexError, struct.error:
        return 1


def _pixels(image: Any) -> np.ndarray:
    """An array as Pillow takes it: channels last, and in 8 bits unless it is 16-bit grey."""
    if tensor := is_tensor(image):
        image = image.detach().cpu()
        image = (image.float() if image.is_floating_point() else image).numpy()
    array = np.asarray(image)
    shape = array.shape
    if array.ndim == 3 and shape[0] in CHANNELS and (tensor or shape[2] not in CHANNELS):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise AttrlensError(
            f"An array of shape {shape} is not one image: height x width, with 1, 3 or 4 channels "
            "first or last."
        )
    kind = array.dtype.kind
    if kind not in "buif":
        raise AttrlensError(f"An array of {array.dtype} is not an image.")
    if array.dtype == np.uint8 or (array.dtype == np.uint16 and array.ndim == 2):
        return array
    low, high = float(array.min()), float(array.max())
    if kind in "bf" and low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return np.rint(array.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
    if kind in "ui" and low >= 0 and high <= 255:
        return array.astype(np.uint8)
    raise AttrlensError(
        f"The {array.dtype} array has values from {low:.4g} to {high:.4g}. Give whole numbers from "
        "0 to 255 as uint8, or floats from 0 to 1. If it is normalised, leave that step out: the "
        "encoder does its own."
    )

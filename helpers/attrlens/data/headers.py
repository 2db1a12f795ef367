"""Opening image files within our limits, whatever the rest of the process has told Pillow."""

import io
import struct
import threading
import warnings
import zlib
from contextlib import ExitStack
from pathlib import Path

import pillow_heif
from PIL import Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from attrlens.errors import AttrlensError

MAX_PIXELS = 250_000_000
MAX_IMAGE_BYTES = 2**30
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")  # and HEIC
# What Pillow's decoders raise on a damaged file.
DAMAGED = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)

_SETTINGS = (
    (Image, "MAX_IMAGE_PIXELS", MAX_PIXELS),  # Pillow's is below a 200-megapixel phone photo
    (ImageFile, "LOAD_TRUNCATED_IMAGES", False),
    (PngImagePlugin, "MAX_TEXT_CHUNK", 2**27),
    (PngImagePlugin, "MAX_TEXT_MEMORY", 2**28),
)
# Freed blocks this large go back to the system. Smaller ones stay with each thread that used them.
_BLOCK_BYTES = 2**26
_PNG = b"\x89PNG\r\n\x1a\n"


class _PillowSettings:
    """Pillow's settings are global. Ours hold from the first thread in to the last one out."""

    def __init__(self) -> None:
        self.lock, self.inside, self.undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.undo.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"PIL\.")  # of size, and of odd metadata
                for module, name, value in _SETTINGS:
                    self.undo.callback(setattr, module, name, getattr(module, name))
                    setattr(module, name, value)
                self.undo.callback(Image.core.set_block_size, Image.core.get_block_size())
                Image.core.set_block_size(_BLOCK_BYTES)
            self.inside += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.inside -= 1
            if not self.inside:
                self.undo.close()


pillow_settings = _PillowSettings()


def check_bytes(path: str) -> None:
    """Refuse a file past the limit on bytes."""
    if Path(path).stat().st_size > MAX_IMAGE_BYTES:
        raise AttrlensError(f"{path} is over the limit of {MAX_IMAGE_BYTES >> 20} MB.")


def read_bytes(path: str) -> bytes:
    """An image file's content."""
    check_bytes(path)
    return Path(path).read_bytes()


def open_header(path: str, content: bytes | None = None) -> ImageFile.ImageFile:
    """Open an image without decoding it, refusing one past the pixel limit."""
    try:
        with pillow_settings:
            image = _open(path, content)
        if image.width * image.height <= MAX_PIXELS:
            return image
        image.close()
    except Image.DecompressionBombError:
        pass
    raise AttrlensError(
        f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Reduce it first."
    )


def _open(path: str, content: bytes | None) -> ImageFile.ImageFile:
    source = path if content is None else io.BytesIO(content)
    try:
        return Image.open(source, formats=FORMATS)
    except UnidentifiedImageError, ValueError:
        if content is None:
            with open(path, "rb") as file:
                start = file.read(16)
        else:
            start = content[:16]
        if start.startswith(_PNG):
            sound = _without_damaged_notes(content or read_bytes(path))
            return Image.open(io.BytesIO(sound), formats=["PNG"])
        if pillow_heif.is_supported(start):  # its opener is not registered, which is global too
            return pillow_heif.HeifImageFile(io.BytesIO(content or read_bytes(path)))
        raise


def _without_damaged_notes(png: bytes) -> bytes:
    """A PNG without its optional chunks that are damaged. Viewers skip them, and Pillow stops."""
    kept, at = [_PNG], len(_PNG)
    while at + 12 <= len(png) and (kind := png[at + 4 : at + 8]) != b"IDAT":
        chunk = png[at : at + 12 + int.from_bytes(png[at : at + 4])]
        sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if kind == b"iCCP":  # a name, then zero twice
            sound &= chunk[8:-4].partition(b"\0")[2].startswith(b"\0")
        if sound or kind[:1].isupper():
            kept.append(chunk)
        at += len(chunk)
    return b"".join([*kept, png[at:]])

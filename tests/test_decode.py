"""Files with odd depths, profiles and metadata, and pictures of odd shapes."""

import io
import struct
import subprocess
import sys
import threading
import time
import zlib

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from PIL import Image, ImageCms, ImageFile, PngImagePlugin
from stand_in import StandIn

from attrlens.data.decode import DAMAGED, decode
from attrlens.data.imageset import ImageSet
from attrlens.encoder import framing, vision

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 48, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)


def seen(content):
    return np.asarray(decode("x", content=content), int)


def saved(image, format, **options):
    image.save(content := io.BytesIO(), format, **options)
    return content.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def deep_png(values):
    height, width, channels = values.shape
    header = struct.pack(">IIBB3x", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    data = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


def deep_tiff(values, deflate=False, inverted=False):
    height, width, channels = values.shape
    data = values.astype("<u2").tobytes()
    data = zlib.compress(data) if deflate else data
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 8 if deflate else 1,
        262: 2 if channels > 1 else int(not inverted),
    }
    tags |= {273: 122, 277: channels, 278: height, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + data


def profile(space):
    """Linear light: in grey, or in sRGB's primaries."""

    def xyz(*values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))

    white, line = xyz(0.9642, 1, 0.8249), b"curv" + bytes(8)
    tags = {b"wtpt": white, b"kTRC": line, b"rTRC": line, b"gTRC": line, b"bTRC": line}
    tags |= {b"rXYZ": xyz(0.4361, 0.2225, 0.0139), b"gXYZ": xyz(0.3851, 0.7169, 0.0971)}
    tags |= {b"bXYZ": xyz(0.1431, 0.0606, 0.7141)}
    start, index, body = 132 + 12 * len(tags), b"", b""
    for name, value in tags.items():
        index += name + struct.pack(">II", start + len(body), len(value))
        body += value
    head = struct.pack(">I4x", start + len(body)) + b"\x02\x10\0\0mntr" + space + b"XYZ "
    head += bytes(12) + b"acsp" + bytes(28) + white[8:]
    return head.ljust(128, b"\0") + struct.pack(">I", len(tags)) + index + body


@pytest.mark.parametrize("write", [deep_png, deep_tiff, lambda v: deep_tiff(v, deflate=True)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_any_depth_in_sixteen_bits_is_its_eight_bit_version(bits, channels, write):
    pixels = PIXELS[..., :channels]
    assert abs(seen(write(np.rint(pixels * ((2**bits - 1) / 255)))) - pixels).max() <= 1


def test_a_sixteen_bit_tiff_may_call_zero_white():
    grey = PIXELS[..., :1].astype(int)
    assert (seen(deep_tiff(65535 - 257 * grey, inverted=True)) == grey).all()


@pytest.mark.parametrize("opaque", [4095, 65535])
def test_narrow_colour_may_have_a_narrow_or_a_full_alpha(opaque):
    values = np.dstack([16.0 * PIXELS, np.full(PIXELS.shape[:2], opaque)])
    assert abs(seen(deep_png(values)) - PIXELS).max() <= 1


@pytest.mark.parametrize("channels", [1, 3])
def test_a_hot_pixel_does_not_darken_a_picture_and_a_dark_one_stays_dark(channels):
    pixels = PIXELS[..., :channels].astype(int)
    hot = 16 * pixels
    hot[0, 0] = 65535
    assert abs(seen(deep_png(hot)) - pixels)[1:].max() <= 1
    assert (seen(deep_png(pixels // 8 * 257)) == pixels // 8).all()


def test_narrow_values_that_cannot_be_had_are_refused_with_their_range():
    ppm = b"P6 48 40 65535\n" + (3 * PIXELS.astype(int)).astype(">u2").tobytes()
    grey_and_alpha = np.dstack([4.0 * PIXELS[..., 0], np.full(PIXELS.shape[:2], 65535)])
    for content in (ppm, deep_png(grey_and_alpha)):
        with pytest.raises(ValueError, match="within 0 to 1023"):
            seen(content)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "LA"])
def test_a_profile_is_converted_to_srgb(mode):
    image = Image.new("RGB", (4, 4), (51,) * 3).convert(mode)
    content = saved(image, "PNG", icc_profile=profile(b"GRAY" if "L" in mode else b"RGB "))
    assert abs(seen(content) - 124).max() <= 1  # a fifth of the light, on sRGB's curve


@pytest.mark.parametrize(
    ("mode", "icc"),
    [
        ("RGB", SRGB),
        ("RGB", SRGB[:200]),
        ("RGB", b"nonsense"),
        ("RGB", profile(b"GRAY")),
        ("L", profile(b"RGB ")),
        ("CMYK", SRGB),
    ],
    ids=["srgb", "cut", "nonsense", "grey on rgb", "rgb on grey", "rgb on cmyk"],
)
def test_a_profile_that_is_srgb_or_unusable_changes_nothing(mode, icc):
    image = PICTURE.convert(mode)
    assert (seen(saved(image, "JPEG", icc_profile=icc)) == seen(saved(image, "JPEG"))).all()


def test_a_png_is_read_whatever_its_notes():
    notes, plain = PngImagePlugin.PngInfo(), saved(PICTURE, "PNG")
    notes.add_itxt("XML:com.adobe.xmp", "x" * 5_000_000, zip=True)
    damaged = (
        chunk(b"iCCP", b"name\0\x07"),
        chunk(b"iCCP", b"x"),
        chunk(b"tEXt", b"a\0b")[:-1] + b"?",
    )
    for content in (
        saved(PICTURE, "PNG", pnginfo=notes),
        saved(PICTURE, "PNG", icc_profile=SRGB + bytes(3_000_000)),
        saved(PICTURE, "PNG", exif=b"Exif\0\0nonsense"),
        *(plain[:33] + note + plain[33:] for note in damaged),
    ):
        assert (seen(content) == PIXELS).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(("kind", "six"), [(3, b"\6"), (4, b"\6"), (1, b"\6"), (2, b"6")])
def test_mistyped_exif_tags_still_turn_a_photo_upright(kind, six, format):
    entries = struct.pack("<HHI4s", 274, kind, 1, six) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    upright = np.rot90(seen(saved(PICTURE, format)), -1)
    assert (seen(saved(PICTURE, format, exif=exif)) == upright).all()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(options, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many training scripts do
    whole = saved(PICTURE, "JPEG", quality=90, **options)
    assert (seen(whole[:-2]) == seen(whole)).all() and (seen(whole[:-1]) == seen(whole)).all()
    for length in range(len(whole) - 20):
        with pytest.raises(DAMAGED):
            seen(whole[:length])


def test_pillow_is_left_as_it_was(tmp_path):
    Image.new("1", (15000, 13000)).save(tmp_path / "a.png")  # over Pillow's own limit
    PICTURE.save(tmp_path / "b.png")
    code = f"""
import warnings, numpy, pillow_heif
from PIL import Image, ImageFile, PngImagePlugin as png
Image.init()
def state():
    limits = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, png.MAX_TEXT_CHUNK
    return limits, list(warnings.filters), list(Image.OPEN), Image.core.get_block_size()
before = state()
from attrlens.data.decode import decode, open_header
assert open_header({str(tmp_path / "a.png")!r}).size == (15000, 13000)
decode({str(tmp_path / "b.png")!r})
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_threads_together_decode_no_more_than_the_pixel_limit(tmp_path, empty_cache, monkeypatch):
    paths, alone = [tmp_path / f"{n}.png" for n in range(4)], threading.Lock()
    for n, path in enumerate(paths):
        Image.fromarray(PIXELS ^ n).save(path)

    def slow(*arguments):
        assert alone.acquire(blocking=False)
        time.sleep(0.05)
        alone.release()
        return decode(*arguments)

    monkeypatch.setattr(vision, "decode", slow)
    monkeypatch.setattr(vision._budget, "free", 2 * 40 * 48 - 1)
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        assert len(StandIn().images(paths)) == 4
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_picture_is_seen_whole_except_in_a_papers_set(axis, tmp_path, empty_cache):
    thirds = [np.full((16, 16, 3), colour, np.uint8) for colour in 255 * np.eye(3)]
    paths, log = [str(tmp_path / f"{name}.png") for name in "abcd"], tmp_path / "log"
    for path, pixels in zip(paths, [*thirds, np.concatenate(thirds, axis)], strict=True):
        Image.fromarray(pixels).save(path)
    papers = ImageSet("set", pd.DataFrame({"path": paths}), stock_crop=True)
    for _ in range(2):
        whole, cropped = StandIn(log).images(paths), StandIn(log).images(papers)
        assert whole[3] @ F.normalize(whole[:3].mean(0), dim=0) > 0.999
        assert cropped[3] @ cropped[1] > 0.9999
    assert len(log.read_text().split()) == 5  # only the long one twice


@pytest.mark.parametrize(("size", "count"), [((33, 16), 3), ((60000, 2), 16), ((1, 999), 16)])
def test_tiles_are_few_and_cover_both_ends(size, count):
    image = Image.new("RGB", size)
    image.paste("white", (size[0] * 99 // 100, size[1] * 99 // 100, *size))
    tiles = framing.tiles(image, 16, "bicubic")
    assert len(tiles) == count and tiles[-1].getbbox() and not tiles[0].getbbox()

"""Image files as people have them."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import open_clip
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from stand_in import StandIn

import attrlens
from attrlens import AttrlensError
from attrlens.data.decode import decode, square
from attrlens.encoder.digests import file_digests


@pytest.fixture
def photo(photos):
    return Image.open(next(path for path in photos if "panda" in path)).convert("RGB")


def seen(path):
    return np.asarray(decode(str(path), 224), dtype=int)


STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_sideways_photo_is_turned_upright(orientation, suffix, photo, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = photo.transpose(Image.Transpose[STORED[orientation]]) if orientation > 1 else photo
    stored.save(tmp_path / f"x.{suffix}", exif=exif, **({} if suffix == "tif" else {"quality": 98}))
    assert abs(seen(tmp_path / f"x.{suffix}") - np.asarray(photo)).mean() < 2


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_line_art_on_transparency_lies_on_white(mode, tmp_path):
    ink = np.eye(8, dtype=np.uint8)
    if mode == "P":
        image = Image.fromarray(ink).convert("P")
        image.putpalette([0] * 6)
        image.save(tmp_path / "x.png", transparency=0)
    else:
        Image.fromarray(np.dstack([0 * ink] * (len(mode) - 1) + [255 * ink])).save(
            tmp_path / "x.png"
        )
    assert (seen(tmp_path / "x.png") == 255 * (1 - ink[..., None])).all()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled(suffix, tmp_path):
    Image.fromarray(np.array([[0, 32896, 65535]], np.uint16)).save(tmp_path / f"x.{suffix}")
    assert seen(tmp_path / f"x.{suffix}")[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", "jpg"), ("P", "png"), ("1", "png"), ("L", "jpg")]
)
def test_other_modes_look_the_same(mode, suffix, photo, tmp_path):
    photo.convert(mode).save(tmp_path / f"x.{suffix}", quality=98)
    assert (
        abs(seen(tmp_path / f"x.{suffix}") - np.asarray(photo.convert(mode).convert("RGB"))).mean()
        < 2
    )


def test_every_format_is_read_through_the_command(photo, tmp_path, cli):
    for name in ["a.JPG", "b.jpeg", "c.webp", "d.avif", "f.gif", "g.bmp", "h.tiff"]:
        photo.save(tmp_path / name, quality=95) if name != "h.tiff" else photo.save(tmp_path / name)
    pillow_heif.from_pillow(photo).save(tmp_path / "e.heic", quality=95)
    photo.save(tmp_path / "i.jpg", "PNG")
    photo.save(tmp_path / "no suffix", "PNG")
    (tmp_path / "drawing.svg").write_text("<svg/>")
    status, _, messages = cli("embed", tmp_path, "-o", tmp_path / "out.npy")
    rows = np.load(tmp_path / "out.npy")
    assert status == 0 and len(rows) == 10 and "drawing.svg" in messages
    assert (rows @ rows[-1]).min() > 0.9 and np.allclose(np.linalg.norm(rows, axis=1), 1)


@pytest.mark.usefixtures("symlinks")
def test_damaged_files_are_listed_together_and_the_rest_is_kept(
    photo, tmp_path, empty_cache, encoder
):
    folder = tmp_path / "images"
    folder.mkdir()
    for name in ("good.jpg", "cut.jpg", "cut.png"):
        photo.save(folder / name)
    for name in ("cut.jpg", "cut.png"):
        (folder / name).write_bytes((folder / name).read_bytes()[:3000])
    (folder / "empty.jpg").touch()
    (folder / "also empty.png").touch()
    (folder / "link.jpg").symlink_to(folder / "gone.jpg")
    with pytest.raises(AttrlensError, match="5 of 6") as error:
        attrlens.embed(folder)
    assert all(
        f"{n}:" in str(error.value)
        for n in ["cut.jpg", "cut.png", "empty.jpg", "empty.png", "link.jpg"]
    )
    assert not encoder.image_store().missing(file_digests([str(folder / "good.jpg")]))


@given(st.integers(8, 900), st.integers(8, 900))
def test_the_crop_equals_stock(width, height):
    image = Image.radial_gradient("L").rotate(20).resize((width, height)).convert("RGB")
    resize, crop = open_clip.image_transform(64, is_train=False).transforms[:2]
    assert abs(np.asarray(square(image, 64), int) - np.asarray(crop(resize(image)))).max() <= 2


def capped(code):
    """Run Python in 1.5 GB beyond its imports, and within a minute."""
    preamble = (
        "import resource; from pathlib import Path\n"
        "from attrlens.data.decode import *; from attrlens.data.pools import *\n"
        "from attrlens.encoder.digests import file_digests\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 1500 * 2**20,) * 2)\n"
    )
    return subprocess.run(
        [sys.executable, "-c", preamble + code], capture_output=True, text=True, timeout=60
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_extreme_shapes_work_in_bounded_memory(tmp_path):
    for name, size in {
        "a.png": (1, 1),
        "b.png": (60000, 2),
        "c.jpg": (8000, 6000),
        "d.png": (8000, 6000),
    }.items():
        Image.new("RGB", size, "red").save(tmp_path / name)
    done = capped(
        f"for p in Path({str(tmp_path)!r}).iterdir(): print(square(decode(str(p), 224), 224).size)"
    )
    assert done.stdout == "(224, 224)\n" * 4


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path, empty_cache):
    content = io.BytesIO()
    Image.new("RGB", (1, 1)).save(content, "PNG")
    header = b"IHDR" + struct.pack(">II", 16000, 16000) + content.getvalue()[24:29]
    huge = (
        content.getvalue()[:12]
        + header
        + struct.pack(">I", zlib.crc32(header))
        + content.getvalue()[33:]
    )
    (tmp_path / "huge.png").write_bytes(huge)
    (tmp_path / "many.txt").write_text("w\n" * 5_000_000)
    (tmp_path / "long.txt").write_text("w" * 5_000_000)
    assert (
        "huge.png is over the limit"
        in capped(f"file_digests([{str(tmp_path / 'huge.png')!r}])").stderr
    )
    for name in ("many.txt", "long.txt"):
        assert "over the limit" in capped(f"load_pool({str(tmp_path / name)!r})").stderr


@pytest.mark.parametrize(("precision", "reduced"), [("exact", False), ("fast", True)])
def test_only_fast_decodes_a_large_jpeg_at_reduced_size(precision, reduced, photo, tmp_path):
    ImageOps.fit(photo, (640, 480)).save(tmp_path / "a.jpg")  # large for the stand-in
    Image.open(tmp_path / "a.jpg").save(tmp_path / "b.bmp")
    first, second = StandIn(precision=precision).images([tmp_path / "a.jpg", tmp_path / "b.bmp"])
    assert first @ second > 0.999 and first.equal(second) != reduced

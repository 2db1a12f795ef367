"""Images that are given as Python objects, and Hugging Face's metadata.csv."""

import io
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageCms
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from attrlens.data.decode import decode
from attrlens.data.sources import load_images
from attrlens.errors import AttrlensError, AttrlensWarning

pytestmark = pytest.mark.usefixtures("empty_cache")
STACK = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), np.uint8)
RGB, GREY = STACK[0], STACK[0, ..., 0]
TENSORS = torch.tensor(STACK).permute(0, 3, 1, 2)
PICTURES = [Image.fromarray(pixels) for pixels in STACK]


def pixels(images):
    return np.stack([np.asarray(Image.open(path)) for path in images.paths])


@pytest.fixture
def folder(tmp_path):
    for label, picture in zip(("cat", "dog"), PICTURES, strict=True):
        (tmp_path / "pets" / label).mkdir(parents=True)
        picture.save(tmp_path / "pets" / label / "1.png")
    return tmp_path / "pets"


def test_a_list_of_paths_keeps_its_order_and_its_repeats(folder, monkeypatch):
    monkeypatch.chdir(folder)
    given = ["dog/1.png", folder / "cat/1.png", Path("dog/1.png")]
    for source in (given, iter(given), pd.Series(given, [7, 3, 5]), np.array(given, dtype=str)):
        images = load_images(source, ["d", "c", "d"])
        assert images.paths == [str(folder / path) for path in given]
        assert images.labels == ["d", "c", "d"] and not images.stock_crop
    assert not load_images(given).names


@pytest.mark.parametrize(
    "source",
    [
        PICTURES, STACK, list(STACK), STACK / 255, STACK.astype(int), STACK.transpose(0, 3, 1, 2),
        TENSORS, list(TENSORS), (TENSORS / 255).requires_grad_(), TensorDataset(TENSORS),
        pd.DataFrame({"image": list(STACK)}), [{"image": picture} for picture in PICTURES],
    ],
)  # fmt: skip
def test_every_form_of_the_same_pixels_is_the_same_file(source, empty_cache):
    images = load_images(source)
    assert (pixels(images) == STACK).all()
    written = [Path(path).stat().st_mtime_ns for path in images.paths]
    assert images.paths == load_images(PICTURES).paths
    assert written == [Path(path).stat().st_mtime_ns for path in images.paths]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (PICTURES[0], [RGB]),
        (RGB, [RGB]),
        (TENSORS[0], [RGB]),
        (GREY, [GREY]),
        ([GREY / 255, GREY[..., None]], [GREY, GREY]),
        (TENSORS[0, :1], [GREY]),
        (STACK[..., 0], STACK[..., 0]),
        ([GREY > 99], [(GREY > 99) * 255]),
        ([GREY.astype(np.uint16) * 257], [GREY.astype(np.uint16) * 257]),
    ],
)
def test_single_and_grey_images(source, expected):
    assert np.array_equal(pixels(load_images(source)), expected)


@pytest.mark.parametrize(
    ("mode", "suffix", "options"),
    [
        ("RGB", "jpg", {"orientation": 6}),
        ("RGB", "tif", {"orientation": 8}),
        ("CMYK", "jpg", {"orientation": 6}),
        ("P", "png", {"transparency": 0}),
        ("P", "gif", {"transparency": 0}),
        ("RGB", "png", {"transparency": tuple(RGB[0, 0].tolist())}),
        ("RGBA", "webp", {}),
        ("LA", "png", {}),
        ("1", "png", {}),
    ],
)
def test_an_opened_image_looks_as_its_file_does(mode, suffix, options, tmp_path):
    picture, exif = PICTURES[0].quantize(8).convert(mode), Image.Exif()
    picture = PICTURES[0] if mode == "RGB" else picture
    if mode.endswith("A"):
        picture.putalpha(Image.fromarray(GREY))
    exif[274] = options.get("orientation", 1)
    picture.save(file := tmp_path / f"a.{suffix}", exif=exif, **options)
    (stored,) = load_images(Image.open(file)).paths
    assert np.array_equal(decode(stored, 224), decode(str(file), 224))


def test_a_profile_is_kept_and_tells_two_images_apart():
    tagged = PICTURES[0].copy()
    tagged.info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    found = [Image.open(path).info for path in load_images([PICTURES[0], tagged]).paths]
    assert [info.get("icc_profile") for info in found] == [None, tagged.info["icc_profile"]]


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        ([10, 2], ["10", "2"]),
        (np.array([1.0, 2.5]), ["1", "2.5"]),
        (torch.tensor([[1], [0]]), ["1", "0"]),
        (pd.Series(["b", "007"], [1, 0], "category"), ["b", "007"]),
        ([True, b"no"], ["True", "no"]),
        (pd.Series([1, None]), ["1", ""]),
        (["_unlabeled", ("a", 1)], ["", "('a', 1)"]),
    ],
)
def test_labels_become_text(labels, texts):
    assert load_images(STACK, labels).table["label"].tolist() == texts


def test_a_data_frame(folder):
    frame = pd.DataFrame({"Path": sorted(folder.glob("*/*")), "label": [0, 1], "kind": ["c", "d"]})
    images = load_images(frame[::-1])
    assert images.labels == ["1", "0"] and (pixels(images) == STACK[::-1]).all()
    assert load_images(frame, "kind").labels == ["c", "d"]
    assert load_images(frame.rename(columns={"label": "class"}), [5, 6]).labels == ["5", "6"]


def test_an_image_folder_gives_its_files_unless_it_changes_them(folder):
    plain, files = ImageFolder(folder), load_images(folder).paths
    assert (load_images(plain).paths, load_images(plain).labels) == (files, ["cat", "dog"])
    joined = load_images(ConcatDataset([Subset(plain, [1]), plain]))
    assert (joined.paths, joined.labels) == ([files[1], *files], ["dog", "cat", "dog"])
    flip = transforms.Compose([transforms.RandomHorizontalFlip(1), transforms.ToTensor()])
    flipped = load_images(ImageFolder(folder, flip))
    assert flipped.labels == ["cat", "dog"] and (pixels(flipped) == STACK[:, :, ::-1]).all()
    assert load_images(ImageFolder(folder, target_transform=lambda n: 1 - n)).labels == ["1", "0"]


def test_other_torch_data_sets():
    class Stream(IterableDataset):
        def __iter__(self):
            return zip(PICTURES, "ab", strict=True)

        def __len__(self):
            return 2

    assert load_images(Stream()).labels == ["a", "b"]
    pairs = TensorDataset(TENSORS, torch.tensor([1, 0]))
    assert load_images(pairs).labels == ["1", "0"]
    pairs.classes = ["crane", "crane"]
    assert load_images(pairs).names == {"0.crane": "crane", "1.crane": "crane"}


def test_a_hugging_face_data_set():
    class Dataset(list):
        features = {"image": None, "labels": SimpleNamespace(names=["cat", "dog"])}  # noqa: RUF012

    PICTURES[1].save(encoded := io.BytesIO(), "PNG")
    stored = {"bytes": encoded.getvalue(), "path": "1.png"}
    images = load_images(Dataset([{"image": RGB, "labels": 1}, {"image": stored, "labels": -1}]))
    assert images.table["label"].tolist() == ["dog", ""] and (pixels(images) == STACK).all()
    with pytest.raises(AttrlensError, match="transform drops 'image'"):
        load_images(Dataset([{"pixel_values": RGB}]))


def test_metadata_csv_gives_the_labels(folder):
    (file := folder / "metadata.csv").write_text("file_name,label\ndog/1.png,b\ncat/1.png,a\n")
    assert load_images(folder).labels == load_images(file).labels == ["a", "b"]
    file.write_text("file_name,label\ndog/1.png,b\n")
    with pytest.warns(AttrlensWarning, match="no label: .*cat"):
        assert load_images(folder).labels == ["b"]
    file.write_text("file_name,caption\ndog/1.png,a dog\n")
    assert load_images(folder).labels == ["cat", "dog"]


@pytest.mark.parametrize(
    ("source", "labels", "cause"),
    [
        (None, None, "from NoneType"),
        (7, None, "from int"),
        (np.array(7), None, "from ndarray"),
        ([], None, "no images"),
        ([RGB, None], None, "Image 1 of the list: .* not NoneType"),
        (["."], None, "not an image file"),
        ({"train": [], "test": []}, None, "one entry of the dict: 'train', 'test'"),
        (DataLoader(TensorDataset(TENSORS)), None, r"\.dataset"),
        (TENSORS / 128 - 1, None, "normalised"),
        (STACK * 1.0, None, "float64 array has values from"),
        (STACK * np.nan, None, "from nan"),
        (RGB.transpose(2, 0, 1), None, "one image or 3 grey"),
        (GREY / 255, None, "may be embeddings"),
        ([STACK], None, "not one image"),
        ([RGB[..., :2]], None, "not one image"),
        ([RGB.tolist()], None, "not 6 things"),
        (Image.new("RGB", (0, 0)), None, "no pixels"),
        (STACK, ["a"], "1 labels for 2 images"),
        (STACK, "ab", "no column 'ab'"),
        (STACK, 3, "should be a list"),
        (STACK, {"a", "b"}, "should be a list"),
        (STACK, np.eye(2), "one label"),
        (STACK, ["cat", "Cat"], "Spell it one way"),
        ("emoji:train", ["a"], "goes with a list"),
        (pd.DataFrame({"x": [1]}), None, "column path or image"),
        (pd.DataFrame({"path": ["a"], "class": [1]}), None, "Rename 'class'"),
    ],
)
def test_anything_else_names_its_cause(source, labels, cause):
    with pytest.raises(AttrlensError, match=cause):
        load_images(source, labels)


def test_a_closed_image_is_refused(folder):
    with Image.open(folder / "cat/1.png") as picture:
        pass
    with pytest.raises(AttrlensError, match="closed or damaged"):
        load_images([picture])


def test_reading_images_needs_no_torch():
    script = (
        "import sys, numpy; from attrlens.data import fetch, pools, sources;"
        "sources.load_images(numpy.zeros((2, 5, 5, 3))); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

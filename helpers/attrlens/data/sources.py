"""What a user may give wherever images are asked for."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from attrlens.data.folders import IMAGE_SUFFIXES, looks_like_image, read_csv, read_folder
from attrlens.data.imageset import ImageSet
from attrlens.data.manifests import manifests, read_split, splits
from attrlens.data.names import imagenet_subset
from attrlens.errors import AttrlensError
from attrlens.files import PathLike

Source = PathLike | ImageSet


def load_images(source: Source) -> ImageSet:
    """The images of a folder, a CSV, one image file, ``dataset:split`` or a whole named data set."""
    if isinstance(source, ImageSet):
        return source
    name = os.fspath(source)
    path = Path(name).expanduser()
    dataset, colon, split = name.partition(":")
    if name and path.exists():
        if path.is_dir():
            return _with_subset(read_folder(path, name))
        if name.lower().endswith(IMAGE_SUFFIXES) or (
            path.is_file() and looks_like_image(str(path))
        ):
            return ImageSet.of(name, pd.DataFrame({"path": [os.path.abspath(path)]}))
        return _with_subset(read_csv(path, name))
    if dataset in manifests():
        if colon:
            return read_split(dataset, split)
        return _joined(name, [read_split(dataset, split) for split in splits(dataset)])
    raise AttrlensError(
        f"There is no folder, CSV or data set {name!r}. Name a data set as dataset:split, from: "
        f"{', '.join(manifests())}."
    )


def _joined(name: str, parts: Sequence[ImageSet]) -> ImageSet:
    tables = [part.table for part in parts]
    return replace(
        ImageSet.of(name, pd.concat(tables) if tables else pd.DataFrame()), stock_crop=True
    )


def _with_subset(images: ImageSet) -> ImageSet:
    """ImageNet-A and -R are scored among their own 200 classes, wherever they were unpacked."""
    for variant in ("imagenet-a", "imagenet-r"):
        if set(images.names) == set(imagenet_subset(variant)):
            return replace(images, among=imagenet_subset(variant))
    return images

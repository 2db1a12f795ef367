"""What a user may give wherever images are asked for."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
from PIL import Image

from attrlens.data.containers import Labels, read_container
from attrlens.data.folders import (
    IMAGE_SUFFIXES,
    looks_like_image,
    read_csv,
    read_folder,
    refuse_undecodable,
)
from attrlens.data.imageset import ImageSet
from attrlens.data.manifests import manifests, read_split, splits
from attrlens.data.names import imagenet_subset
from attrlens.errors import AttrlensError, listed
from attrlens.files import PathLike


class Dataset(Protocol):
    """What torch asks of a data set."""

    def __getitem__(self, index: Any, /) -> Any: ...


Source = PathLike | ImageSet | Image.Image | Iterable[Any] | Dataset


def load_images(source: Source, labels: Labels = None, *, prefer: str | None = None) -> ImageSet:
    """The files and labels of any images that a user may give.

    Args:
        source: a folder, a CSV, an image file, ``dataset:split`` or a data set's bare name, all
            read in sorted path order. Or, with a row for each entry in its own order: a list of
            paths, PIL images or arrays, one such image, a stacked array, a data frame, or a torch
            or Hugging Face ``Dataset``.
        labels: for the second kind, a label for each image, or the name of their column.
        prefer: the one split that a data set's bare name means. Without it, that is all splits.
    """
    if not isinstance(source, str | os.PathLike | ImageSet):
        return _checked(read_container(source, labels))
    if labels is not None:
        raise AttrlensError(
            "labels= goes with a list of images. A folder, a CSV or a data set has its own."
        )
    if isinstance(source, ImageSet):
        return source
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))
    dataset, colon, split = name.partition(":")
    if name and os.path.exists(path):
        if path.is_dir():
            return _checked(read_folder(path, name))
        if name.lower().endswith(IMAGE_SUFFIXES) or (
            path.is_file() and looks_like_image(str(path))
        ):
            refuse_undecodable([os.path.abspath(path)])
            return ImageSet.of(name, pd.DataFrame({"path": [os.path.abspath(path)]}))
        return _checked(read_csv(path, name))
    if dataset in manifests():
        return read_split(dataset, split) if colon else _whole(dataset, prefer)
    raise AttrlensError(
        f"There is no folder, CSV or data set {name!r}. Name a data set as dataset:split, from: "
        f"{', '.join(manifests())}."
    )


def _whole(dataset: str, prefer: str | None) -> ImageSet:
    if not (known := splits(dataset)):
        raise AttrlensError(f"There are no images in {dataset}.")
    if prefer in known:
        return read_split(dataset, str(prefer))
    if prefer is not None:
        raise AttrlensError(
            f"{dataset} has no {prefer} split, only {listed(known)}. To use one of those all the "
            f"same, name it: {dataset}:{known[0]}."
        )
    parts = [read_split(dataset, split) for split in known]
    joined = ImageSet.of(dataset, pd.concat([part.table for part in parts]))
    names = {label: name for part in parts for label, name in part.names.items()}
    return replace(joined, names=joined.names | names, among=parts[0].among, stock_crop=True)


def _checked(images: ImageSet) -> ImageSet:
    """A user's own images. ImageNet-A and -R keep their 200 classes, wherever they were unpacked."""
    for variant in ("imagenet-a", "imagenet-r"):
        if set(images.names) == set(imagenet_subset(variant)):
            return replace(images, among=imagenet_subset(variant))
    return images

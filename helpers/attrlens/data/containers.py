"""Lists, arrays, data frames, and torch's and Hugging Face's data sets, read in their own order.

The two libraries are recognised by what their objects offer, so neither is imported.
"""

import enum
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from attrlens.data.folders import PATH_COLUMNS, has_labels, refuse_undecodable
from attrlens.data.imageset import ImageSet
from attrlens.data.memory import CHANNELS, as_path, is_tensor
from attrlens.data.names import means_unlabelled, refuse_twins
from attrlens.data.split_folders import refuse_splits
from attrlens.errors import AttrlensError, listed
from attrlens.progress import progress

Labels = Iterable[Any] | str | None
Rows = Iterable[tuple[Any, Any]]  # each image with its label, or with None
IMAGE_COLUMNS = ("image", "img", *PATH_COLUMNS)


def read_container(source: Any, labels: Labels = None) -> ImageSet:
    """A row for each entry. ``labels`` has a label for each, or names the column that does."""
    name = f"the {type(source).__name__}"
    given = None if labels is None or isinstance(labels, str) else label_texts(labels)
    paths, own = list[str](), list[Any]()
    with progress(0, f"reading {name}") as bar:
        for image, label in _rows(source, labels):
            try:
                paths.append(as_path(image))
            except AttrlensError as error:
                raise AttrlensError(f"Image {len(paths)} of {name}: {error}") from None
            own.append(label)
            bar.update()
    texts = label_texts(own) if given is None else given
    if len(texts) != len(paths):
        raise AttrlensError(f"There are {len(texts)} labels for {len(paths)} images.")
    refuse_undecodable(paths)
    refuse_twins((f"The labels of {name}", text) for text in dict.fromkeys(texts))
    table = pd.DataFrame({"path": paths, "label": texts})
    return ImageSet.of(name, table if any(texts) else table[["path"]], sort=False)


def label_texts(labels: Any) -> list[str]:
    if not _is_iterable(labels) or isinstance(labels, Mapping | Set | pd.DataFrame):
        raise AttrlensError("labels should be a list, with one label for each image in order.")
    return ["" if means_unlabelled(text) else text for text in map(_text, labels)]


def _text(label: Any) -> str:
    """A label as text, and "" for none. Pandas turns 1 into 1.0 wherever a value is missing."""
    if isinstance(label, enum.Enum):
        return label.name
    if is_tensor(label):
        label = label.tolist()
    if isinstance(label, list | np.ndarray | Mapping):
        if isinstance(label, Mapping) or np.size(label) != 1:
            raise AttrlensError(f"An image takes one label, not {str(label)[:80]}.")
        label = np.ravel(label)[0]
    if pd.isna(label) is True:
        return ""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label).strip()


def _is_iterable(value: Any) -> bool:
    indexed = hasattr(value, "__len__") and hasattr(value, "__getitem__")
    return getattr(value, "ndim", 1) > 0 and (indexed or isinstance(value, Iterable))


def _rows(source: Any, labels: Labels) -> Rows:
    if isinstance(source, pd.DataFrame):
        image, label = _columns(list(source.columns), labels)
        own = [None] * len(source) if label is None else source[label]
        return zip(source[image], own, strict=True)
    if isinstance(getattr(source, "features", None), Mapping):
        return _hugging_face(source, labels)
    if isinstance(labels, str):
        raise AttrlensError(f"There is no column {labels!r} here. Give labels as a list.")
    if isinstance(source, Mapping):
        raise AttrlensError(f"Give one entry of the {type(source).__name__}: {listed(source)}.")
    if hasattr(source, "batch_sampler"):
        raise AttrlensError("Give the DataLoader's .dataset, not the DataLoader.")
    if _is_one_image(source):
        return [(source, None)]
    if not _is_iterable(source):
        raise AttrlensError(
            f"Cannot read images from {type(source).__name__}. Give a folder, a CSV, dataset:split, "
            "a list of paths, PIL images or arrays, a data frame, or a Dataset."
        )
    if not isinstance(source, Iterable):
        return (_entry(source, position) for position in range(len(source)))
    entries = sorted(source, key=str) if isinstance(source, Set) else source
    return (_pair(entry, source) for entry in entries)


def _is_one_image(source: Any) -> bool:
    """Whether this is one image rather than a stack of them. A doubtful array is an error."""
    if isinstance(source, str | bytes | os.PathLike | Image.Image):
        return True
    shape = tuple(source.shape) if hasattr(source, "__array__") and hasattr(source, "shape") else ()
    if len(shape) == 2 and "float" in str(getattr(source, "dtype", "")):
        raise AttrlensError(
            f"A float array of shape {shape} may be embeddings. If it is one image, put it in a list."
        )
    if len(shape) != 3:
        return len(shape) == 2
    if shape[2] in CHANNELS or (is_tensor(source) and shape[0] in CHANNELS):
        return True
    if shape[0] in (3, 4):
        raise AttrlensError(
            f"An array of shape {shape} may be one image or {shape[0]} grey ones. "
            "Give [array] or list(array)."
        )
    return False


def _columns(columns: Sequence[Any], labels: Labels) -> tuple[Any, Any]:
    """The column of images, and that of labels or None."""
    plain = {str(column).strip().lower(): column for column in columns}
    image = next((plain[name] for name in IMAGE_COLUMNS if name in plain), None)
    if image is None or len(plain) < len(columns):
        raise AttrlensError(
            f"The table needs one column path or image, and no name twice. It has {listed(columns)}."
        )
    if labels is None:
        return image, plain["label"] if has_labels("The table", plain) else None
    if not isinstance(labels, str):
        return image, None
    if labels not in columns:
        raise AttrlensError(f"The table has no column {labels!r}. It has {listed(columns)}.")
    return image, labels


def _hugging_face(dataset: Any, labels: Labels) -> Iterator[tuple[Any, Any]]:
    features = dataset.features
    classes = [key for key, feature in features.items() if hasattr(feature, "names")]
    if labels is None and "label" not in features and classes:
        if len(classes) > 1:
            raise AttrlensError(f"Choose one of {listed(classes)}, as in labels={classes[0]!r}.")
        labels = classes[0]
    pictures = [key for key, feature in features.items() if hasattr(feature, "decode")]
    keys = {("image" if [key] == pictures else key): key for key in features}
    image, label = _columns(list(keys), labels)
    image = keys[image]
    if image in pictures and getattr(dataset, "format", {"type": "unknown"})["type"] is None:
        # With no transform set, the files as they are stored: nothing is decoded or written twice.
        dataset = dataset.cast_column(image, type(features[image])(decode=False))
    names = features[label].names if label in classes else None
    for row in dataset:
        if image not in row:
            raise AttrlensError(
                f"The Dataset's format or transform drops {image!r}. Give .with_format(None)."
            )
        yield row[image], _named(row.get(label), names)


def _entry(dataset: Any, position: int) -> tuple[Any, Any]:
    """One entry of a list or of a torch data set, with its class's name where there is one."""
    reader = type(dataset).__getitem__.__qualname__
    if reader == "Subset.__getitem__":
        return _entry(dataset.dataset, int(dataset.indices[position]))
    if reader == "ConcatDataset.__getitem__":
        for part in dataset.datasets:
            if position < len(part):
                return _entry(part, position)
            position -= len(part)
    if reader == "DatasetFolder.__getitem__":
        if position == 0:
            root = os.fspath(dataset.root)
            refuse_splits(
                root, (os.path.relpath(os.path.dirname(p), root) for p, _ in dataset.samples)
            )
        stock = getattr(dataset.loader, "__name__", "") in ("default_loader", "pil_loader")
        if stock and dataset.transform is None and dataset.target_transform is None:
            return _pair(dataset.samples[position], dataset)
    return _pair(dataset[position], dataset)


def _pair(entry: Any, dataset: Any) -> tuple[Any, Any]:
    """An entry is an image, (image, label), or a row with such columns."""
    if isinstance(entry, Mapping) and set(entry) != {"bytes", "path"}:
        image, label = _columns(list(entry), None)
        entry = entry[image], entry.get(label)
    if not isinstance(entry, tuple | list) or not entry:
        return entry, None
    if len(entry) > 2:
        raise AttrlensError(
            f"An entry should be an image or (image, label), not {len(entry)} things."
        )
    return entry[0], _named(entry[1] if entry[1:] else None, _classes(dataset))


def _classes(dataset: Any) -> Sequence[Any] | None:
    """A torch data set's names by number, unless a transform may have changed the numbers."""
    if getattr(dataset, "target_transform", None) is not None:
        return None
    names: Any = getattr(dataset, "wnids", None) or getattr(dataset, "classes", None)
    names = names.tolist() if hasattr(names, "tolist") else names
    return names if isinstance(names, list | tuple) else None


def _named(label: Any, names: Any) -> Any:
    """A class number's name. -1 means none, and two classes with one name keep their numbers."""
    if (
        names is None
        or isinstance(label, str)
        or not (text := _text(label)).lstrip("-").isdecimal()
    ):
        return label
    if (number := int(text)) < 0:
        return None
    if number >= len(names):
        raise AttrlensError(f"The label {number} has no name: there are {len(names)} classes.")
    return f"{number}.{names[number]}" if names.count(names[number]) > 1 else names[number]

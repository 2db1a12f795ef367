"""Named data sets: the manifests, and the one reader of ``dataset:split``."""

import functools
import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from attrlens.data.folders import read_folder
from attrlens.data.imageset import ImageSet
from attrlens.data.names import imagenet_names, imagenet_subset
from attrlens.errors import AttrlensError, listed
from attrlens.files import read_json, read_text
from attrlens.paths import MANIFESTS, STARTER, data_dir, inside

CORNERS = ["x0", "y0", "x1", "y1"]


@functools.cache
def manifests() -> dict[str, dict[str, Any]]:
    """Every named data set's manifest."""
    return tomllib.loads(read_text(MANIFESTS / "datasets.toml"))


def manifest(dataset: str) -> dict[str, Any]:
    """One data set's manifest."""
    if dataset not in manifests():
        raise AttrlensError(f"Unknown data set {dataset!r}. There are: {', '.join(manifests())}.")
    return manifests()[dataset]


def read_index(path: Path) -> pd.DataFrame:
    """One of the package's own tables, with every cell as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def folder_of(dataset: str) -> Path:
    """Where a data set lives."""
    entry = manifest(dataset)
    if entry["kind"] == "official":
        return Path(inside(data_dir() / "official", entry["folder"]))
    return (STARTER if entry["kind"] == "starter" else data_dir()) / dataset


def data_file(dataset: str, relative: str) -> Path:
    """A data set's file or folder, or an error that says where to get it and where to put it."""
    path = Path(inside(folder_of(dataset), relative))
    if not path.exists():
        entry = manifest(dataset)
        by_hand = entry["kind"] == "official" and "archives" not in entry
        how = entry["get"] if by_hand else f"Run `attrlens fetch {dataset}`."
        if "archives" in entry:
            how += f" Or by hand: {entry['get']}"
        raise AttrlensError(
            f"The data set {dataset} is missing: there is no {path}. {how} It belongs in "
            f"{folder_of(dataset)}; ATTRLENS_DATA moves the data folder."
        )
    return path


def splits(dataset: str) -> list[str]:
    """The names of a data set's splits."""
    if "splits" in manifest(dataset):
        return list(manifest(dataset)["splits"])
    index = read_index(data_file(dataset, "index.csv"))
    return list(index["split"].unique()) if "split" in index else []


def read_split(dataset: str, split: str) -> ImageSet:
    """The images of ``dataset:split``."""
    if split not in splits(dataset):
        raise AttrlensError(f"{dataset} has no split {split!r}. It has {listed(splits(dataset))}.")
    reader = _read_official if manifest(dataset)["kind"] == "official" else _read_indexed
    return replace(reader(dataset, split), stock_crop=True)


def _read_indexed(dataset: str, split: str) -> ImageSet:
    folder = folder_of(dataset)
    table = read_index(folder / "index.csv")
    table = table[table["split"] == split].drop(columns=["upstream", "sha256"], errors="ignore")
    if pattern := manifest(dataset).get("group"):
        table["group"] = table["path"].str.extract(pattern)[0]
    table["path"] = [inside(folder, path) for path in table["path"]]
    return ImageSet.of(
        f"{dataset}:{split}", table.astype({c: float for c in CORNERS if c in table})
    )


def _read_official(dataset: str, split: str) -> ImageSet:
    name, layout = f"{dataset}:{split}", manifest(dataset)["splits"][split]
    if "kaggle" in layout and (folder_of(dataset) / layout["kaggle"]["images"]).exists():
        layout = layout["kaggle"]
    folder = data_file(dataset, layout.get("images", "."))

    def pairs(key: str) -> dict[str, str]:
        lines = read_text(data_file(dataset, layout[key])).strip().splitlines()
        return dict(line.split(maxsplit=1) for line in lines)

    if "list" in layout or "ids" in layout:
        if "list" in layout:
            members = read_text(data_file(dataset, layout["list"])).split()
        else:
            flags = pairs("flags")
            members = [path for key, path in pairs("ids").items() if flags[key] == layout["flag"]]
        labels = [member.partition("/")[0] for member in members]
        table = pd.DataFrame({"path": [inside(folder, m) for m in members], "label": labels})
    else:
        table = read_folder(folder, name).table
    if "label" not in table and "devkit" in layout:
        table["label"] = _devkit_labels(data_file(dataset, layout["devkit"]), table["path"])
    if "label" not in table and "solution" in layout:
        table["label"] = _solution_labels(data_file(dataset, layout["solution"]), table["path"])
    if "label" not in table:
        raise AttrlensError(f"{folder} should hold a folder for each class, but has only images.")
    if layout.get("numbered"):
        ids = {str(number): wordnet for number, wordnet in enumerate(imagenet_names())}
        if unknown := set(table["label"]) - set(ids):
            raise AttrlensError(
                f"{folder} should hold the folders 0 to 999, not {listed(unknown)}."
            )
        table["label"] = table["label"].map(ids)
    images = ImageSet.of(name, table.assign(source=dataset))
    if "categories" in manifest(dataset):
        common = categories(dataset)["common"]
        images = replace(images, names={label: common[label] for label in images.names})
    return replace(images, among=imagenet_subset(layout["among"])) if "among" in layout else images


def _devkit_labels(devkit: Path, paths: pd.Series) -> list[str]:
    """ImageNet ships its validation images in one folder, numbered by line of the ground truth."""
    from scipy.io import loadmat

    synsets = loadmat(devkit / "meta.mat", squeeze_me=True)["synsets"]
    wordnet = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
    truth = read_text(devkit / "ILSVRC2012_validation_ground_truth.txt").split()
    numbers = [int(os.path.splitext(path)[0].rpartition("_")[2]) for path in paths]
    return [wordnet[int(truth[number - 1])] for number in numbers]


def _solution_labels(solution: Path, paths: pd.Series) -> list[str]:
    """Kaggle's table gives each validation image's boxes, each after the image's WordNet id."""
    table = read_index(solution)
    truth = dict(zip(table["ImageId"], table["PredictionString"], strict=True))
    names = [Path(path).stem for path in paths]
    if unknown := [name for name in names if name not in truth]:
        raise AttrlensError(f"{solution} has no label for {listed(unknown, 3)}.")
    return [truth[name].split()[0] for name in names]


def categories(dataset: str) -> pd.DataFrame:
    """iNaturalist's names for each class folder: common, species, genus, family and order."""
    table = pd.DataFrame(
        read_json(data_file(dataset, manifest(dataset)["categories"]))["categories"]
    )
    table = table.set_index("image_dir_name").rename(
        columns={"common_name": "common", "name": "species"}
    )
    return table[["common", "species", "genus", "family", "order"]]

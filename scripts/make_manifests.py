"""Remake the download manifests from a filled data folder, and the ImageNet label map.

Usage: python scripts/make_manifests.py DATA_FOLDER
"""

import shutil
import sys
from pathlib import Path

import open_clip
import pandas as pd
from timm.data import ImageNetInfo

from attrlens.paths import MANIFESTS


def download_lists(data: Path) -> None:
    """Where each file lives, with its label, split and checksum. Annotations stay upstream."""
    shutil.copyfile(data / "sources.csv", MANIFESTS / "classroom" / "sources.csv")
    for index in data.glob("*/index.csv"):
        table = pd.read_csv(index, dtype=str, keep_default_na=False)
        if index.parent.name == "coco-boxes":
            table = table.drop(columns="label")
        table = table.drop(columns=["x0", "y0", "x1", "y1"], errors="ignore").drop_duplicates()
        table.to_csv(MANIFESTS / "classroom" / f"{index.parent.name}.csv", index=False)


def imagenet_labels() -> None:
    """WordNet ids in label order (from timm), with CLIP's class names (from open_clip)."""
    table = pd.DataFrame(
        {"id": ImageNetInfo().label_names(), "name": open_clip.IMAGENET_CLASSNAMES}
    )
    lists = Path(sys.modules[ImageNetInfo.__module__].__file__ or "").parent / "_info"
    for variant in "ar":
        members = (lists / f"imagenet_{variant}_synsets.txt").read_text().split()
        table[f"imagenet-{variant}"] = table["id"].isin(members).astype(int)
    table.to_csv(MANIFESTS / "labels" / "imagenet.csv", index=False)


if __name__ == "__main__":
    download_lists(Path(sys.argv[1]))
    imagenet_labels()

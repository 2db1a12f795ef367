"""Make the emoji set's `photo` split from the animal photographs in GCompris.

Credits come from the README beside the photographs in each archive. Debian's copyright file
still describes earlier pictures of the same names.
"""

import io
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from output import LARGE_SIDE, save_image
from packages import debian_package
from PIL import Image
from rcc import read_rcc

OPEN_LICENCE = re.compile(r"CC-BY(-SA)?-\d\.\d|CC0-1\.0|public domain", re.IGNORECASE)

# Activity, then file stem, to label. Model-labelled from the pictures and their titles.
LABELS = {
    "erase": {
        "bee": "honeybee",
        "butterfly": "butterfly",
        "calf": "cow",
        "camels": "camel",
        "caterpillar": "caterpillar",
        "chamaeleon": "lizard",
        "crab": "crab",
        "dolphin": "dolphin",
        "flying_fox": "bat",
        "goat": "goat",
        "gorilla": "gorilla",
        "horse": "horse",
        "kitten": "cat",
        "long_nosed_monkey": "monkey",
        "macaque": "monkey",
        "nubian_ibex": "goat",
        "penguin": "penguin",
        "rhinoceros": "rhinoceros",
    },
    "explore_farm_animals": {
        name: name for name in ("cat", "cow", "dog", "duck", "horse", "owl", "pig", "sheep")
    },
    "explore_world_animals": {
        "chameleon": "lizard",
        "crocodile": "crocodile",
        "dragon": "lizard",
        "koala": "koala",
        "moose": "deer",
        "panda": "panda",
        "polar_bear": "bear",
    },
}


def make_photos(work: Path, folder: Path) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    """Write the photographs, and return their index rows and their credits."""
    archives = debian_package("gcompris-qt-data", "3.1-2", work) / "usr/share/gcompris-qt/rcc"
    rows, credits = [], []
    for activity, labels in LABELS.items():
        archive = read_rcc(archives / f"{activity}.rcc")
        files = {PurePosixPath(name).name: data for name, data in archive.items()}
        for stem, label in labels.items():
            source = f"gcompris-{activity.removeprefix('explore_')}-{stem}".replace("_", "-")
            credit = _credit(files["README"].decode(), f"{stem}.webp")
            image = Image.open(io.BytesIO(files[f"{stem}.webp"]))
            scale = LARGE_SIDE / min(image.size)
            size = (round(image.width * scale), round(image.height * scale))
            path = f"photo/{label}/{source}.webp"
            save_image(image.resize(size, Image.Resampling.LANCZOS), folder / path)
            row = {"path": path, "label": label, "split": "photo", "group": credit["author"]}
            rows.append(row | {"source": source})
            credits.append({"source": source} | credit)
    return rows, credits


def _credit(readme: str, file: str) -> dict[str, str]:
    (entry,) = (entry for entry in readme.split("\n\n") if file in entry.split())
    fields = dict(re.findall(r"^(\w+): (.+?)\s*$", entry, re.MULTILINE))
    licence = fields["License"]
    if not OPEN_LICENCE.fullmatch(licence):
        raise ValueError(f"{file} is under {licence}, which the starter set does not accept")
    title = unquote(fields["Source"]).partition("File:")[2].rpartition(".")[0]
    return {
        "title": title.replace("_", " "),
        "author": fields["Copyright"],
        "licence": licence if licence.startswith("CC") else "public domain",
        "url": fields["Source"],
    }

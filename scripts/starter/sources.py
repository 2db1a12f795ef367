"""Credit every source key that the indexes use."""

import json
from pathlib import Path

from icons import ICON_SETS
from packages import npm_package

# Packages without Iconify's info.json take the credit of the same artist's set that has one.
SAME_CREDIT = {
    "fluent-3d": ("fluent-flat", "Fluent Emoji 3D"),
    "openmoji-black": ("openmoji", "OpenMoji (black)"),
}
# Iconify lists the licence of this project's code. Its LICENSE.md gives the drawings another.
ARTWORK_LICENCES = {"fxemoji": "CC-BY-4.0"}
GENERATED = {
    "source": "generated",
    "title": "Generated textures",
    "author": "Attributes from Images",
    "licence": "MIT",
    "url": "",
}


def icon_credits(work: Path) -> list[dict[str, str]]:
    """Return one credit per icon set, read from the packages' own licence data."""
    by_key = {icon_set.key: icon_set for icon_set in ICON_SETS}
    credits = []
    for key, icon_set in by_key.items():
        other, title = SAME_CREDIT.get(key, (key, None))
        described = npm_package(by_key[other].package, by_key[other].version, work)
        info = json.loads((described / "info.json").read_bytes())
        own = npm_package(icon_set.package, icon_set.version, work)
        licence = json.loads((own / "package.json").read_bytes())["license"]
        if licence != info["license"]["spdx"]:
            raise ValueError(f"{key} declares both {licence} and {info['license']['spdx']}")
        credits.append(
            {
                "source": key,
                "title": title or info["name"],
                "author": info["author"]["name"],
                "licence": ARTWORK_LICENCES.get(key, licence),
                "url": info["author"]["url"],
            }
        )
    return credits

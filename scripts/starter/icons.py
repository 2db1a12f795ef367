"""The icon sets, and how to draw one emoji from each."""

import io
import json
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from packages import npm_package
from PIL import Image

RENDER_SIDE = 448


class Emoji(NamedTuple):
    """A class label, with its emoji's hexadecimal code point and hyphenated Unicode name."""

    label: str
    codepoint: str
    name: str


@dataclass(frozen=True)
class IconSet:
    """One style of one artist.

    `pattern` locates a file by code point; without it the package is an Iconify collection.
    `renamed` maps a Unicode name to this set's own, or to None where the icon of that name shows
    something else.
    """

    key: str
    artist: str
    split: str
    package: str
    version: str
    pattern: str | None = None
    renamed: dict[str, str | None] = field(default_factory=dict)


FXEMOJI_NAMES: dict[str, str | None] = {
    "camel": "dromedarycamel",
    "cat": "catside",
    "dog": "dogside",
    "dove": "doveofpeace",
    "ear-of-corn": "earofmaize",
    "eggplant": "aubergine",
    "ewe": "sheep",
    "front-facing-baby-chick": "frontfacingchick",
    "hot-pepper": "chilipepper",
    "leopard": "leopardside",
    "mouse": "mouseside",
    "panda": "pandaface",
    "pig": "pigside",
    "rabbit": "bunnyside",
    "tiger": "tigerside",
    "wolf": "wolfface",
}
NOTO_V1_NAMES: dict[str, str | None] = {"bug": None}  # a centipede
STREAMLINE_NAMES: dict[str, str | None] = {
    "boar": "boar-1",
    "ewe": "ewe-1",
    "front-facing-baby-chick": "baby-chick",
    "melon": "melon-1",
    "penguin": "penguin-1",
    "strawberry": "strawberry-1",
    "turkey": None,  # the flag
    "watermelon": "watermelon-1",
    "whale": "spouting-whale",
}

ICON_SETS = (
    IconSet("noto", "Google", "train", "@iconify-json/noto", "1.2.9"),
    IconSet("noto-v1", "Google", "train", "@iconify-json/noto-v1", "1.2.5", renamed=NOTO_V1_NAMES),
    IconSet("fluent-flat", "Microsoft", "train", "@iconify-json/fluent-emoji-flat", "1.2.6"),
    IconSet(
        "fluent-3d",
        "Microsoft",
        "train",
        "@lobehub/fluent-emoji-3d",
        "1.1.0",
        "assets/{lower}.webp",
    ),
    IconSet("fxemoji", "Mozilla", "train", "@iconify-json/fxemoji", "1.2.2", renamed=FXEMOJI_NAMES),
    IconSet("twemoji", "Twitter", "test", "@iconify-json/twemoji", "1.2.5"),
    IconSet("emojione", "EmojiOne", "test", "@iconify-json/emojione", "1.2.3"),
    IconSet("emojione-v1", "EmojiOne", "test", "@iconify-json/emojione-v1", "1.2.3"),
    IconSet("openmoji", "OpenMoji", "test", "@iconify-json/openmoji", "1.2.29"),
    IconSet(
        "streamline",
        "Streamline",
        "test",
        "@iconify-json/streamline-emojis",
        "1.2.4",
        renamed=STREAMLINE_NAMES,
    ),
    IconSet("emojione-monotone", "EmojiOne", "line", "@iconify-json/emojione-monotone", "1.2.1"),
    IconSet("openmoji-black", "OpenMoji", "line", "openmoji", "17.0.0", "black/svg/{upper}.svg"),
)


def draw(icon_set: IconSet, emoji: Emoji, work: Path) -> Image.Image | None:
    """Return the emoji as RGBA, cropped to what is drawn, or None if the set lacks it."""
    folder = npm_package(icon_set.package, icon_set.version, work)
    if icon_set.pattern:
        data = _file(folder, icon_set.pattern, emoji.codepoint)
    else:
        name = icon_set.renamed.get(emoji.name, emoji.name)
        data = _iconify_svg(folder, name) if name else None
    if data is None:
        return None
    if data.lstrip().startswith(b"<"):
        data = _rasterise(data)
    image = Image.open(io.BytesIO(data)).convert("RGBA")
    return image.crop(image.getchannel("A").point(lambda alpha: 255 * (alpha > 8)).getbbox())


def fit(image: Image.Image, side: int) -> Image.Image:
    """Resize so that the longer side is `side`."""
    scale = side / max(image.size)
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def _file(folder: Path, pattern: str, codepoint: str) -> bytes | None:
    for code in (codepoint, f"{codepoint}-fe0f"):
        path = folder / pattern.format(lower=code, upper=code.upper())
        if path.exists():
            return path.read_bytes()
    return None


@cache
def _collection(folder: Path) -> Any:
    return json.loads((folder / "icons.json").read_bytes())


def _iconify_svg(folder: Path, name: str) -> bytes | None:
    collection = _collection(folder)
    name = collection.get("aliases", {}).get(name, {}).get("parent", name)
    icon = collection["icons"].get(name) or collection["icons"].get(name.replace("-", ""))
    if icon is None:
        return None
    defaults = {"left": 0, "top": 0, "width": 16, "height": 16}
    box = " ".join(str(icon.get(key, collection.get(key, at))) for key, at in defaults.items())
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {namespaces} viewBox="{box}">{icon["body"]}</svg>'.encode()


@cache
def _rasterise(svg: bytes) -> bytes:
    command = ["rsvg-convert", "--keep-aspect-ratio", f"--width={RENDER_SIDE}"]
    return subprocess.run(command, input=svg, stdout=subprocess.PIPE, check=True).stdout

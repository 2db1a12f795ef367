"""Remake the starter images, their credits and the WordNet tables."""

import argparse
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from emoji_set import make_emoji, make_variants
from output import write_table
from patterns import make_patterns
from photos import make_photos
from scenes import make_scenes
from sources import GENERATED, icon_credits
from wordnet_tables import make_wordnet

STARTER = Path(__file__).resolve().parents[2] / "data_manifests" / "starter"


def make(work: Path, out: Path) -> None:
    """Write every set into the empty folder `out`."""
    photos, photo_credits = make_photos(work, out / "emoji")
    indexes: dict[str, Sequence[Mapping[str, object]]] = {
        "emoji": make_emoji(work, out / "emoji") + photos,
        "emoji-variants": make_variants(work, out / "emoji-variants"),
        "scenes": make_scenes(work, out / "scenes"),
        "patterns": make_patterns(out / "patterns"),
    }
    for name, rows in indexes.items():
        write_table(sorted(rows, key=lambda row: str(row["path"])), out / name / "index.csv")
    write_table([*icon_credits(work), GENERATED, *photo_credits], out / "sources.csv")
    make_wordnet(work, out / "wordnet")


def main() -> None:
    """Make the sets aside first, so that a failed download leaves the bundled ones whole."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path, help="where to download and unpack the inputs")
    work = parser.parse_args().workdir.resolve()
    work.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=work) as staging:
        make(work, Path(staging))
        for made in Path(staging).iterdir():
            if (STARTER / made.name).is_dir():
                shutil.rmtree(STARTER / made.name)
            shutil.move(made, STARTER / made.name)


if __name__ == "__main__":
    main()

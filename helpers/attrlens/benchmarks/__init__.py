"""``attrlens benchmark``: this package and its peer, side by side in one run."""

import pandas as pd

from attrlens.benchmarks import encoding, interfaces, peers, scale
from attrlens.benchmarks.timing import Inputs
from attrlens.book.results import hardware
from attrlens.data.sources import load_images
from attrlens.errors import AttrlensError, listed

BENCHMARKS = {
    "images": encoding.resnet_images,
    "text": encoding.bare_text,
    "fast": encoding.fast_images,
    "vit": encoding.vit_images,
    "siglip": encoding.siglip_text,
    "named": encoding.named_text,
    "coop": encoding.coop_step,
    "jpeg": encoding.phone_jpegs,
    "cache": interfaces.warm_cache,
    "commands": interfaces.commands,
    "pursuit": scale.pursuit_fits,
    "scale": scale.paper_size,
}
_BY_NAME_ONLY = {
    "peers": peers.other_runtimes,
    "starter-book": interfaces.starter_book,
    "classroom-book": interfaces.classroom_book,
}


def measure(rows: list[str], images: str = "emoji", small: bool = False) -> pd.DataFrame:
    """Run these benchmarks. ``all`` is every one but the peers and the books, which take long."""
    known = BENCHMARKS | _BY_NAME_ONLY
    names = [
        n for row in rows or ["images", "text"] for n in (BENCHMARKS if row == "all" else [row])
    ]
    if unknown := [name for name in names if name not in known]:
        raise AttrlensError(
            f"Unknown benchmark {listed(unknown)}. There are: all, {', '.join(known)}."
        )
    inputs = Inputs(load_images(images).files, small)
    table = pd.DataFrame(row._asdict() for name in names for row in known[name](inputs))
    table.insert(4, "ratio", table["peer_seconds"] / table["seconds"])
    return table.assign(hardware=hardware())

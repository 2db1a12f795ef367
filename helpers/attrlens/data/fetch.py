"""Downloading the classroom pack from its manifests."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pooch

from attrlens.data import boxes
from attrlens.data.manifests import folder_of, manifest, read_index, read_split, splits
from attrlens.errors import AttrlensError
from attrlens.files import replacing
from attrlens.paths import MANIFESTS, inside
from attrlens.progress import progress

MIRROR = "https://raw.githubusercontent.com"
LISTS = MANIFESTS / "classroom"
RETRIES = 2


def fetch(dataset: str, mirror: str = MIRROR) -> Path:
    """Make sure that a data set is in the data folder, and return where it is.

    Classroom sets are downloaded and checked against their checksums; files that are already
    there are taken as they are. An official set is only checked, since it must be got by hand.
    """
    folder, entry = folder_of(dataset), manifest(dataset)
    if entry["kind"] != "classroom":
        for split in splits(dataset):
            read_split(dataset, split)
        return folder
    sources = read_index(LISTS / "sources.csv").set_index("source")
    pooch.get_logger().setLevel("WARNING")

    def download(source: str, upstream: str, path: str, sha256: str | None = None) -> Path:
        target = Path(inside(folder, path))
        if not target.exists():
            repository, commit = sources.loc[source, ["repository", "commit"]]
            _download(f"{mirror}/{repository}/{commit}/{quote(upstream)}", target, sha256)
        return target

    table = read_index(LISTS / f"{dataset}.csv")
    _each(table, lambda row: download(row.source, row.upstream, row.path, row.sha256), dataset)
    if not (folder / "index.csv").exists():  # written last: it marks the set as whole
        if "boxes" in entry:
            table = boxes.READERS[entry["boxes"]](table, folder, download)
        with replacing(folder / "index.csv") as draft:
            table.to_csv(draft, index=False)
    return folder


def _download(url: str, target: Path, sha256: str | None) -> None:
    """Pooch writes to a scratch file, and moves it into place only once the checksum agrees."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        pooch.create(
            target.parent,
            base_url="",
            registry={target.name: sha256},
            urls={target.name: url},
            retry_if_failed=RETRIES,
        ).fetch(target.name)
    except (OSError, ValueError) as error:
        raise AttrlensError(
            f"Could not download {url} in {RETRIES + 1} tries. Run the command again to go on "
            f"from here. ({error})"
        ) from None


def _each(table: pd.DataFrame, work: Callable[..., object], what: str) -> None:
    pool = ThreadPoolExecutor(8)
    try:
        with progress(len(table), f"fetching {what}") as bar:
            for _ in pool.map(work, table.itertuples()):
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)

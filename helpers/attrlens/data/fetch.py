"""Filling the data folder: the classroom pack from its lists, and official sets from archives."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import requests

from attrlens.data import boxes
from attrlens.data.archives import unpack
from attrlens.data.downloads import connect, download, download_large, is_intact
from attrlens.data.manifests import folder_of, manifest, read_index, read_split, splits
from attrlens.errors import AttrlensError
from attrlens.files import replacing
from attrlens.paths import MANIFESTS, data_dir, inside
from attrlens.progress import progress

MIRROR = "https://raw.githubusercontent.com"
LISTS = MANIFESTS / "classroom"


def fetch(dataset: str, mirror: str | None = None) -> Path:
    """Make sure that a data set is in the data folder, and return where it is.

    Every download is checked against its checksum, and a fetch that stopped goes on where it was.
    A set that is already whole is taken as it is. For one that needs a login, the error says what
    to do.

    Args:
        dataset: its name.
        mirror: a server to use instead. It has classroom files where raw.githubusercontent.com
            does, and an official set's archives as ``DATASET/FILE``.
    """
    kind, mirror = manifest(dataset)["kind"], (mirror or MIRROR).rstrip("/")
    with connect() as session:
        if kind == "classroom":
            _fetch_listed(dataset, session, mirror)
        elif kind == "official":
            _fetch_archives(dataset, session, mirror)
            for split in splits(dataset):
                read_split(dataset, split)
    return folder_of(dataset)


def fetch_all(
    datasets: Iterable[str], mirror: str | None = None, report: Callable[[str], object] = print
) -> None:
    """Fetch every set that can be had, and ``report`` each. One error at the end lists the rest."""
    titles = {dataset: manifest(dataset)["title"] for dataset in datasets}
    left = []
    for dataset, title in titles.items():
        try:
            folder = fetch(dataset, mirror)
        except AttrlensError as error:
            left.append(f"{title}. {error}")
        else:
            report(f"{dataset}: {folder}")
    if left:
        count = f"{len(titles) - len(left)} of {len(titles)} data sets are in place. Still to get:"
        raise AttrlensError("\n\n".join([count, *left]))


def _fetch_listed(dataset: str, session: requests.Session, mirror: str) -> None:
    folder, entry = folder_of(dataset), manifest(dataset)
    sources = read_index(LISTS / "sources.csv").set_index("source")
    # The index is written last, so what it lists is whole. Those files may be reduced copies.
    index = folder / "index.csv"
    finished = set(read_index(index)["path"]) if index.exists() else set()

    def get(source: str, upstream: str, path: str, sha256: str | None = None) -> Path:
        target = Path(inside(folder, path))
        trusted = path in finished or sha256 is None
        if not (target.exists() and (trusted or is_intact(target, f"sha256:{sha256}"))):
            repository, commit = sources.loc[source, ["repository", "commit"]]
            download(session, f"{mirror}/{repository}/{commit}/{quote(upstream)}", target, sha256)
        return target

    table = read_index(LISTS / f"{dataset}.csv")
    _each(table, lambda row: get(row.source, row.upstream, row.path, row.sha256), dataset)
    if not finished >= set(table["path"]):
        if "boxes" in entry:
            table = boxes.READERS[entry["boxes"]](table, folder, get)
        with replacing(index) as draft:
            table.to_csv(draft, index=False)


def _each(table: pd.DataFrame, work: Callable[..., object], what: str) -> None:
    pool = ThreadPoolExecutor(8)
    try:
        with progress(len(table), f"fetching {what}") as bar:
            for _ in pool.map(work, table.itertuples()):
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)


def _fetch_archives(dataset: str, session: requests.Session, mirror: str) -> None:
    for entry in manifest(dataset).get("archives", ()):
        target = folder_of(dataset) / entry.get("into", ".")
        if target.is_file() or any(target.glob("[!.]*")):
            continue
        name = entry["url"].rpartition("/")[2]
        archive = data_dir() / "official" / "downloads" / name
        if not (archive.exists() and is_intact(archive, entry["checksum"])):
            url = entry["url"] if mirror == MIRROR else f"{mirror}/{dataset}/{name}"
            download_large(session, url, archive, entry["checksum"])
        unpack(archive, entry.get("member", target.name), target)
        archive.unlink()

"""The folders that the package reads and writes."""

import os
from pathlib import Path, PureWindowsPath

import platformdirs

from attrlens.errors import AttrlensError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the book and its data inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parents[1]
BOOK = ROOT / "book"
MANIFESTS = ROOT / "data_manifests"
STARTER = MANIFESTS / "starter"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


def data_dir() -> Path:
    """The data folder: ``ATTRLENS_DATA``, or the platform's usual place."""
    return _folder("ATTRLENS_DATA", platformdirs.user_data_dir("attrlens"))


def cache_dir() -> Path:
    """The cache folder: ``ATTRLENS_CACHE``, or the platform's usual place."""
    return _folder("ATTRLENS_CACHE", platformdirs.user_cache_dir("attrlens"))


def inside(folder: Path, relative: str) -> str:
    """Join a manifest's path to its folder, refusing one that would lead out of it."""
    path = PureWindowsPath(relative)  # the stricter reading: both slashes, and drives
    if path.anchor or ".." in path.parts:
        raise AttrlensError(f"The manifest path {relative!r} leads outside {folder}.")
    return os.path.join(folder, relative)

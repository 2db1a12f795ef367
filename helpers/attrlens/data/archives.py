"""Unpacking a publisher's archive, completely or not at all."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from attrlens.errors import AttrlensError
from attrlens.files import writing
from attrlens.paths import inside
from attrlens.progress import progress

# A KeyError is a link to something that the archive does not hold.
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, KeyError)


def _files(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Each file's name and content. No link, device, owner or permission is taken over."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, zipped.open(info)
    else:
        with tarfile.open(archive) as tar:  # by its content: ImageNetV2's .tar.gz may be plain
            for member in tar:
                if content := tar.extractfile(member):
                    yield member.name, content


def unpack(archive: Path, member: str, target: Path) -> None:
    """Make ``target`` of one file or folder in the archive, or of all of it if ``member`` is "."."""
    with writing(target), tempfile.TemporaryDirectory(".tmp", dir=archive.parent) as scratch:
        draft = Path(scratch, "unpacked")
        try:
            with progress(0, f"unpacking {archive.name}") as bar:
                for name, content in _files(archive):
                    file = Path(inside(draft, name))
                    file.parent.mkdir(parents=True, exist_ok=True)
                    with content, file.open("wb") as copy:
                        shutil.copyfileobj(content, copy)
                    bar.update()
        except (*_DAMAGED, AttrlensError) as error:
            raise AttrlensError(f"Cannot unpack {archive}: {error}") from None
        if not (draft / member).exists():
            raise AttrlensError(f"{archive} does not hold {member}. Unpack it by hand as {target}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir():
            target.rmdir()  # only an empty one gives way
        (draft / member).rename(target)

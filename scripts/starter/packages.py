"""Fetch and unpack pinned npm and Debian packages in a work folder."""

import subprocess
from pathlib import Path


def npm_package(name: str, version: str, work: Path) -> Path:
    """Return the unpacked package, downloading it on first use."""
    stem = f"{name.removeprefix('@').replace('/', '-')}-{version}"
    folder, archive = work / stem, work / f"{stem}.tgz"
    if not archive.exists():
        subprocess.run(["npm", "pack", "--silent", f"{name}@{version}"], cwd=work, check=True)
    if not folder.exists():
        partial = work / f"{stem}.partial"
        partial.mkdir(exist_ok=True)
        subprocess.run(["tar", "-xzf", archive, "-C", partial], check=True)
        partial.rename(folder)
    return folder / "package"


def debian_package(name: str, version: str, work: Path) -> Path:
    """Return the unpacked architecture-independent package, downloading it on first use."""
    stem = f"{name}_{version.replace(':', '%3a')}_all"
    folder, archive = work / stem, work / f"{stem}.deb"
    if not archive.exists():
        subprocess.run(["apt-get", "download", f"{name}={version}"], cwd=work, check=True)
    if not folder.exists():
        partial = work / f"{stem}.partial"
        subprocess.run(["dpkg-deb", "--extract", archive, partial], check=True)
        partial.rename(folder)
    return folder

"""Downloading a file whole and checked, or not at all."""

import hashlib
from pathlib import Path

import requests
import urllib3
from requests.adapters import HTTPAdapter

from attrlens.errors import AttrlensError
from attrlens.files import replacing, writing
from attrlens.progress import progress

TRIES = 3  # for an answer that breaks off or has the wrong checksum
TIMEOUT_SECONDS = 60
# For a server that is busy: wait as long as its Retry-After says, or else longer each time.
RETRY = urllib3.Retry(
    total=8, connect=2, read=2, status_forcelist=(429, 500, 502, 503, 504), backoff_factor=1
)
_WRONG = "its checksum is wrong"


def connect() -> requests.Session:
    """A session that keeps its connections open, and waits for a busy server."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=RETRY))
    return session


def is_intact(file: Path, checksum: str) -> bool:
    """Whether a file has this checksum, written as ``sha256:...`` or ``md5:...``."""
    algorithm, _, expected = checksum.partition(":")
    with file.open("rb") as opened:
        found = hashlib.file_digest(opened, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return found.hexdigest() == expected


def _failure(url: str, cause: object) -> AttrlensError:
    return AttrlensError(f"Could not download {url}: {cause}. Run the command again to go on.")


def _get(session: requests.Session, url: str, headers: dict[str, str]) -> requests.Response:
    """The start of an answer. Status 416 passes: it says that there is no more of the file."""
    try:
        response = session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
    except requests.RequestException as error:
        raise _failure(url, error) from None
    if not response.ok and response.status_code != 416:
        response.close()
        raise _failure(url, f"the server answered {response.status_code} {response.reason}")
    return response


def download(session: requests.Session, url: str, target: Path, sha256: str | None) -> None:
    """Download a small file. It takes the place of ``target`` only once its checksum agrees."""
    for _ in range(TRIES):
        try:
            with _get(session, url, {}) as response:
                content = response.content
        except requests.RequestException:
            cause = "it broke off"
            continue
        if sha256 in (None, hashlib.sha256(content).hexdigest()):
            with writing(target):
                target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target) as draft:
                draft.write_bytes(content)
            return
        cause = _WRONG
    raise _failure(f"{url} in {TRIES} tries", cause)


def download_large(session: requests.Session, url: str, target: Path, checksum: str) -> None:
    """Download an archive through ``NAME.part``, from which a later try or run goes on."""
    part = target.with_name(target.name + ".part")
    failures = 0
    with writing(part):
        part.parent.mkdir(parents=True, exist_ok=True)
        while failures < TRIES:
            part.touch()
            before = part.stat().st_size
            try:
                _go_on(session, url, part)
            except urllib3.exceptions.HTTPError:
                cause = "it broke off"
                failures += part.stat().st_size <= before  # a try that gets further is no failure
                continue
            if is_intact(part, checksum):
                part.replace(target)
                return
            part.unlink()
            cause, failures = _WRONG, failures + 1
    raise _failure(f"{url} in {TRIES} tries", cause)


def _go_on(session: requests.Session, url: str, part: Path) -> None:
    """Add the rest of a file to ``part``, or all of it if the server cannot send a range."""
    headers = {"Range": f"bytes={part.stat().st_size}-", "Accept-Encoding": "identity"}
    with _get(session, url, headers) as response:
        if response.status_code == 416:
            return
        megabytes = int(response.headers.get("Content-Length", 0)) >> 20
        mode = "ab" if response.status_code == 206 else "wb"
        with part.open(mode) as file, progress(megabytes, f"fetching {part.stem}, in MB") as bar:
            for chunk in response.raw.stream(2**20, decode_content=False):
                file.write(chunk)
                bar.update()

"""Opening a chapter on Colab or Kaggle: its links, and the cell that installs this package there.

Both services open only notebooks that lie on GitHub. So the pages workflow pushes the built ones,
without solutions, to a branch of their own.
"""

import os
import re
import subprocess

from attrlens.paths import ROOT

BRANCH = "notebooks"
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/@]+@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")

_IF_MISSING = """\
import importlib.util

if not getattr(importlib.util.find_spec("attrlens"), "origin", None):
"""
_EXPLAIN = """\
    raise ModuleNotFoundError('Run "pip install ." in a clone of the book to get attrlens.')"""
_INSTALL = """\
    # As on Colab, or on Kaggle with Internet turned on.
    import subprocess
    import sys

    command = [sys.executable, "-m", "pip", "install", "--quiet", "{source}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"pip could not install attrlens:\\n{{done.stderr}}")
    print("Installed. If the next cell fails, restart the session: pip may have updated a library.")"""


def install_cell() -> str:
    """The source of a notebook's first code cell, which installs attrlens if it is missing.

    A workflow's notebooks ask for the commit that they were made from. Where the repository is not
    known, the cell says what to do instead.
    """
    if not (repository := _repository()):
        return _IF_MISSING + _EXPLAIN
    commit = f"@{os.environ['GITHUB_SHA']}" if _in_workflow() else ""
    return _IF_MISSING + _INSTALL.format(source=f"git+https://github.com/{repository}{commit}")


def launch_links(chapter: str) -> str:
    """A Markdown sentence that opens a chapter on Colab or Kaggle, or nothing if they could not.

    Outside a workflow, that takes a clone that has seen the chapter on the notebooks' branch.
    """
    file, repository = f"{chapter}.ipynb", _repository()
    if not (repository and (_in_workflow() or _git("rev-parse", f"origin/{BRANCH}:{file}"))):
        return ""
    place = f"{repository}/blob/{BRANCH}/{file}"
    return (
        f"Open it in [Colab](https://colab.research.google.com/github/{place}) or "
        f"[Kaggle](https://www.kaggle.com/kernels/welcome?src=https://github.com/{place})."
    )


def _repository() -> str:
    """``OWNER/NAME`` on github.com, or nothing."""
    if not (ROOT / ".git").exists():  # an installed copy may lie in another project's repository
        return ""
    if _in_workflow():
        return os.environ["GITHUB_REPOSITORY"]
    found = _REMOTE.fullmatch(_git("config", "remote.origin.url"))
    return found[1] if found else ""


def _in_workflow() -> bool:
    return os.environ.get("GITHUB_SERVER_URL") == "https://github.com"


def _git(*arguments: str) -> str:
    """What git prints, or nothing if it fails or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True)
    except OSError, subprocess.CalledProcessError:
        return ""
    return os.fsdecode(done.stdout).strip()

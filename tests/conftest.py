import os
import shutil

import pytest
from hypothesis import settings

from attrlens.cli import run as run_command
from attrlens.encoder.encoder import Encoder
from attrlens.paths import STARTER, data_dir
from attrlens.tensors import default_device

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

WORDS = [
    "striped",
    "spotted",
    "furry",
    "yellow",
    "green",
    "red",
    "round",
    "long",
    "winged",
    "smooth",
    "shiny",
    "gray",
]


def pytest_runtest_setup(item):
    if item.get_closest_marker("pack") and not (data_dir() / "imagenet-100" / "index.csv").exists():
        pytest.skip("ATTRLENS_DATA does not hold the classroom pack")
    if item.get_closest_marker("cuda") and default_device().type == "cpu":
        pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Tests stay out of the user's cache, unless ATTRLENS_CACHE names one."""
    os.environ.setdefault("ATTRLENS_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def symlinks(tmp_path_factory):
    try:
        (tmp_path_factory.mktemp("links") / "link").symlink_to("nothing")
    except OSError:
        pytest.skip("Windows allows links only in Developer Mode")


@pytest.fixture(scope="session")
def encoder():
    return Encoder()


@pytest.fixture
def photos():
    return sorted(map(str, (STARTER / "emoji" / "photo").glob("*/*")))


@pytest.fixture
def make_folder(tmp_path):
    """A class-per-folder directory of emoji, from {folder name: emoji class}."""

    def make(name, classes=None, split="train"):
        for label, emoji in (classes or {c: c for c in ("tiger", "lemon", "frog")}).items():
            shutil.copytree(STARTER / "emoji" / split / emoji, tmp_path / name / label)
        return tmp_path / name

    return make


@pytest.fixture
def words():
    return list(WORDS)


@pytest.fixture
def pool_file(tmp_path):
    (tmp_path / "pool.txt").write_text("\n".join(WORDS))
    return tmp_path / "pool.txt"


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Returns its status, its output and its messages."""

    def run(*arguments):
        return run_command([str(argument) for argument in arguments]), *capsys.readouterr()

    return run

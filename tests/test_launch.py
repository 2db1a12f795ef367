"""Launch links and the cell that installs the package: right, or absent."""

import importlib.machinery
import importlib.util
import subprocess
from unittest import mock

import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from attrlens.site import launch
from attrlens.site.launch import BRANCH, install_cell, launch_links

WORKFLOW = {
    "GITHUB_SERVER_URL": "https://github.com",
    "GITHUB_REPOSITORY": "ada/book",
    "GITHUB_SHA": "abc123",
}
PLACE = f"ada/book/blob/{BRANCH}/00-primer.ipynb"


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Run git in a clone that stands for the book's, and has one notebook to publish."""

    def git(*arguments):
        who = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
        subprocess.run(["git", *who, *arguments], cwd=tmp_path, check=True, capture_output=True)

    for name in WORKFLOW:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(launch, "ROOT", tmp_path)
    (tmp_path / "00-primer.ipynb").touch()
    git("init")
    git("add", ".")
    git("commit", "--no-gpg-sign", "-m", "Publish")
    return git


@pytest.fixture
def workflow(git, monkeypatch):
    for name, value in WORKFLOW.items():
        monkeypatch.setenv(name, value)


def pip_calls(cell, spec=None, status=0):
    """The commands that a cell would run where ``spec`` is all that Python finds of attrlens."""
    done = subprocess.CompletedProcess([], status, "", "no network")
    with (
        mock.patch.object(importlib.util, "find_spec", return_value=spec),
        mock.patch.object(subprocess, "run", return_value=done) as run,
    ):
        exec(cell, {})
    return [call.args[0] for call in run.call_args_list]


def test_a_workflow_links_to_its_repository(workflow):
    links = launch_links("00-primer")
    assert f"(https://colab.research.google.com/github/{PLACE})" in links
    assert f"(https://www.kaggle.com/kernels/welcome?src=https://github.com/{PLACE})" in links


def test_the_cell_installs_its_own_commit(workflow):
    [command] = pip_calls(install_cell())
    assert command[-1] == "git+https://github.com/ada/book@abc123"
    with pytest.raises(RuntimeError, match="no network"):
        pip_calls(install_cell(), status=1)


def test_the_cell_tells_the_package_from_a_folder_of_its_name(workflow):
    assert not pip_calls(install_cell(), importlib.util.find_spec("attrlens"))
    assert pip_calls(install_cell(), importlib.machinery.ModuleSpec("attrlens", None))


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/ada/book",
        "https://ada:secret@github.com/ada/book.git/",
        "git@github.com:ada/book.git",
        "ssh://git@github.com/ada/book.git",
    ],
)
def test_a_clone_links_only_to_what_is_published(remote, git):
    git("remote", "add", "origin", remote)
    assert pip_calls(install_cell())[0][-1] == "git+https://github.com/ada/book"
    assert not launch_links("00-primer")
    git("update-ref", f"refs/remotes/origin/{BRANCH}", "HEAD")
    assert PLACE in launch_links("00-primer") and not launch_links("13-new")


@pytest.mark.parametrize(
    "remote", [None, "/home/ada/github.com/ada/book", "https://notgithub.com/ada/book"]
)
def test_elsewhere_there_is_no_link_and_the_cell_says_what_to_do(remote, git):
    if remote:
        git("remote", "add", "origin", remote)
    git("update-ref", f"refs/remotes/origin/{BRANCH}", "HEAD")
    assert not launch_links("00-primer") and "ada" not in install_cell()
    with pytest.raises(ModuleNotFoundError, match="pip install"):
        pip_calls(install_cell())


def test_an_installed_copy_does_not_take_another_projects_address(workflow, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "ROOT", tmp_path / "site-packages")
    assert not launch_links("00-primer") and "ada" not in install_cell()


def test_injected_parameters_are_still_checked_after_the_cell(workflow):
    cells = [
        new_code_cell(install_cell()),
        new_code_cell("k = 5", metadata={"tags": ["parameters"]}),
        new_code_cell("from attrlens.book.parameters import check_injected"),
        new_code_cell("check_injected()"),
    ]
    kernel = nbformat.from_dict({"name": "python3", "display_name": "", "language": "python"})
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
    with pytest.raises(papermill.PapermillExecutionError, match=r"Unknown parameter.*kk"):
        papermill.execute_notebook(notebook, None, {"k": 3, "kk": 3}, progress_bar=False)

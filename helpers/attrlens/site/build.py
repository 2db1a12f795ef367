"""``attrlens book``: run the chapters, and build the site from them."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from pathlib import Path

import torch

from attrlens.data.profiles import read_profile
from attrlens.errors import AttrlensError
from attrlens.files import PathLike, read_text
from attrlens.paths import BOOK, ROOT
from attrlens.tensors import default_device

_TOOLCHAIN = ("jupyter_book", "jupytext", "papermill", "ipykernel")


def build(
    chapters: list[str],
    profile: str,
    out: PathLike,
    parameters: dict[str, str],
    record: bool = False,
    commands: str = "",
) -> Path:
    """Run these chapters (all, if none is named), and return the folder of the site.

    A chapter that is not run keeps the notebook of an earlier build in ``out``, if there is one.
    ``commands`` is the Markdown of the command line's manual.
    """
    if not all(map(importlib.util.find_spec, _TOOLCHAIN)):
        raise AttrlensError(
            "The book needs its toolchain. Install this package again with its [book] extra, "
            'as in: pip install ".[book]"'
        )
    from attrlens.site import notebooks

    parameters = {"profile": profile} | parameters
    read_profile(parameters["profile"])
    if record and (parameters["profile"] != "classroom" or parameters.keys() - {"profile"}):
        raise AttrlensError("Only the classroom profile, with its default parameters, is recorded.")
    out = Path(out).expanduser().resolve()
    site = out / "html"
    if site.exists() and any(site.iterdir()) and not (site / ".buildinfo").exists():
        raise AttrlensError(f"{site} holds files that are not a built book. Choose another --out.")
    names = list(dict.fromkeys(map(notebooks.find, chapters))) or notebooks.chapter_names()
    own_parameters = notebooks.parameters_for(names, parameters)

    out.mkdir(parents=True, exist_ok=True)

    def run(name: str, threads: int | None) -> None:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as tables:
            executed = notebooks.execute(name, own_parameters[name], Path(tables), threads)
            notebooks.write(executed, out / "notebooks" / f"{name}.ipynb")
            for folder in Path(tables).iterdir():
                for results in [out / "results", *[BOOK / "results"] * record]:
                    shutil.rmtree(results / folder.name, ignore_errors=True)
                    shutil.copytree(folder, results / folder.name)
        print(f"{name}: {time.perf_counter() - start:.0f} s\n", end="", flush=True)

    # The first chapter fills the cache with what all of them read.
    run(names[0], None)
    _run_all(run, names[1:], light=parameters == {"profile": "starter"})
    with tempfile.TemporaryDirectory(dir=out, prefix=".attrlens-") as scratch:
        _stage(Path(scratch, "source"), out, commands)
        _render(Path(scratch))
        if site.exists():
            site.rename(Path(scratch, "old"))
        Path(scratch, "_build", "html").rename(site)
    return site


def _run_all(run: Callable[[str, int | None], None], names: list[str], light: bool) -> None:
    """Light chapters spend their time in Python, on one core, so a CPU runs two of them at once."""
    cores = torch.get_num_threads()
    if light and len(names) > 1 and cores > 1 and default_device().type == "cpu":
        with ThreadPool(2) as pool:
            list(pool.imap_unordered(lambda name: run(name, cores // 2), names))
    else:
        for name in names:
            run(name, None)


def _stage(source: Path, out: Path, commands: str) -> None:
    """Lay out what Jupyter Book reads: the written pages, the notebooks and the generated parts."""
    import nbformat

    from attrlens.site import notebooks, pages, prose

    shutil.copytree(
        BOOK,
        source,
        ignore=shutil.ignore_patterns("*.py", "*.toml", "*.ipynb", "__pycache__", ".*"),
    )
    shutil.copyfile(ROOT / "_config.yml", source / "_config.yml")
    for page in source.glob("*.md"):
        page.write_text(prose.fill(read_text(page), page.stem), encoding="utf-8")
    for name in notebooks.chapter_names():
        file, blank = f"{name}.ipynb", prose.filled(notebooks.read(name), name)
        run, executed, student = out / "notebooks" / file, blank, notebooks.for_students(blank)
        if run.exists():
            notebooks.write(executed := prose.filled(nbformat.read(run, as_version=4), name), run)
        notebooks.write(notebooks.for_page(name, executed), source / file)
        notebooks.write(executed, source / "downloads" / file)
        notebooks.write(student, source / "downloads" / f"{name}-student.ipynb")
        notebooks.write(student, out / "student" / file)
    (source / "generated").mkdir()
    for name, content in (pages.generated() | {"commands.md": commands}).items():
        (source / "generated" / name).write_text(content, encoding="utf-8")


def _render(scratch: Path) -> None:
    """Jupyter Book only renders, and any warning fails the build."""
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    command += [str(scratch / "source"), "--path-output", str(scratch), "-W", "--keep-going", "-q"]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        raise AttrlensError(f"Jupyter Book could not build the site:\n{done.stderr.strip()}")

"""From a chapter's one source to its executed, student and page notebooks."""

import ast
import copy
import re
from pathlib import Path

import jupytext
import nbformat
import papermill
import pybtex.database
import yaml
from nbformat import NotebookNode
from traitlets.config import Config

from attrlens.book.parameters import assignments, check
from attrlens.book.results import OUTPUT_VARIABLE
from attrlens.errors import AttrlensError, listed
from attrlens.files import read_text, replacing
from attrlens.paths import BOOK
from attrlens.site import glossary, launch

_START = "import os; from attrlens.startup import collect_less_garbage; collect_less_garbage()"
_FOLDED = {"setup": "the imports", "solution": "the solution", "claims": "the test"}
_DISPLAYS = re.compile(r"book\.(bars|cards|curves|describe|figure|gallery|published|table)\(")
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def chapter_names() -> list[str]:
    """The executable pages, in the book's order."""
    parts = yaml.safe_load(read_text(BOOK / "_toc.yml"))["parts"]
    pages = [chapter["file"] for part in parts for chapter in part["chapters"]]
    return [page for page in pages if (BOOK / f"{page}.py").exists()]


def find(wanted: str) -> str:
    """The chapter that ``4``, ``few-shot`` or ``book/04-few-shot.py`` means."""
    stem = Path(wanted).stem
    for name in chapter_names():
        number, _, title = name.partition("-")
        if stem in (name, title) or stem.zfill(2) == number:
            return name
    raise AttrlensError(
        f"There is no chapter {wanted!r}. There are: {listed(chapter_names(), 20)}."
    )


def _references(notebook: NotebookNode) -> str:
    """The works whose first author a chapter names, as Markdown that any notebook viewer shows."""
    text = " ".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    lines = []
    for entry in pybtex.database.parse_file(BOOK / "references.bib").entries.values():
        first, *others = (" ".join(person.last_names) for person in entry.persons["author"])
        if re.search(rf"\b{first}\s+(et|and)\b", text):
            authors = (
                f"{first} and {others[0]}"
                if others[0] != "others" and not others[1:]
                else f"{first} et al."
            )
            title, place = (
                entry.fields["title"],
                entry.fields.get("booktitle") or entry.fields.get("journal"),
            )
            lines.append(
                f"- {authors} ({entry.fields['year']}). *{re.sub('[{}]', '', title)}*"
                + f" ({place})" * bool(place)
            )
    return "\n".join(sorted(lines))


def read(name: str) -> NotebookNode:
    """A chapter as a notebook that has not been run, with its references at the end."""
    notebook = jupytext.read(BOOK / f"{name}.py", fmt="py:percent")
    notebook.metadata = nbformat.from_dict({"kernelspec": _KERNEL})
    install = nbformat.v4.new_code_cell(launch.install_cell(), metadata={"tags": ["remove-cell"]})
    notebook.cells.insert(1, install)
    if references := _references(notebook):
        notebook.cells.append(nbformat.v4.new_markdown_cell(f"## References\n\n{references}"))
    return notebook


def _tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def parameters_for(names: list[str], given: dict[str, str]) -> dict[str, dict[str, object]]:
    """Each chapter's share of the parameters, typed like its defaults. Some chapter must take each."""
    defaults = {name: assignments(_tagged(read(name), "parameters")[0].source) for name in names}
    known = {key: value for own in defaults.values() for key, value in own.items()}
    typed = {
        k: v if isinstance(known.get(k, ""), str) else yaml.safe_load(v) for k, v in given.items()
    }
    check(known, typed)
    return {name: {k: v for k, v in typed.items() if k in own} for name, own in defaults.items()}


def write(notebook: NotebookNode, path: Path) -> None:
    """Save a notebook, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        nbformat.write(notebook, draft)


def execute(
    name: str, parameters: dict[str, object], results: Path, threads: int | None = None
) -> NotebookNode:
    """Run a chapter with papermill, on all cores or so many. A cell that fails is an error."""
    variables = {OUTPUT_VARIABLE: str(results), "TQDM_DISABLE": "1"}
    if threads:
        variables |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))
    try:
        executed = papermill.execute_notebook(
            read(name),
            None,
            parameters,
            progress_bar=False,
            config=Config(KernelManager={"transport_encryption": "auto"}),
            # The kernel logs its own shutdown as an error. A cell's errors come back in the notebook.
            extra_arguments=[
                "--log-level=CRITICAL",
                f"--IPKernelApp.code_to_run={_START}; os.environ.update({variables!a})",
            ],
        )
    except papermill.PapermillExecutionError as error:
        where = (
            ""
            if error.ename == "AttrlensError"
            else f" ({error.ename})\nin the cell:\n{error.source}"
        )
        raise AttrlensError(f"Chapter {name} failed: {error.evalue}{where}") from None
    for output in (output for cell in executed.cells for output in cell.get("outputs", ())):
        # The site drops standard error, and a warning about the reader's data must reach the page.
        if found := re.findall("AttrlensWarning: (.*)", output.get("text", "")):
            output.name, output.text = "stdout", "".join(f"Warning: {line}\n" for line in found)
    return executed


def for_students(notebook: NotebookNode) -> NotebookNode:
    """A chapter with an empty cell in the place of each solution, and without its answers."""
    notebook = copy.deepcopy(notebook)
    for cell in _tagged(notebook, "solution"):
        cell.source, cell.metadata = "# Your answer", {}
    notebook.cells = [cell for cell in notebook.cells if cell not in _tagged(notebook, "answer")]
    return notebook


def _without_display(source: str) -> str:
    """A cell without a last statement that only draws a result: the page shows its output instead."""
    lines, last = source.splitlines(), ast.parse(source).body[-1].lineno - 1
    return "\n".join(lines[:last]).rstrip() if _DISPLAYS.match(lines[last]) else source


def for_page(name: str, executed: NotebookNode) -> NotebookNode:
    """The chapter as the site shows it: solutions folded, and links to notebooks and glossary."""
    page = copy.deepcopy(executed)
    prose = [cell for cell in page.cells if cell.cell_type == "markdown"]
    for cell, text in zip(prose, glossary.linked([cell.source for cell in prose]), strict=True):
        cell.source = text
    for tag, prompt in _FOLDED.items():
        for cell in _tagged(page, tag):
            cell.metadata["tags"] = ["hide-input" if tag == "claims" else "hide-cell"]
            cell.metadata["mystnb"] = {
                "code_prompt_show": f"Show {prompt}",
                "code_prompt_hide": f"Hide {prompt}",
            }
    for cell in _tagged(page, "answer"):
        cell.source = f":::{{dropdown}} The answer\n{cell.source}\n:::"
    for cell in page.cells:
        if cell.get("outputs") and not cell.metadata.get("tags"):
            if rest := _without_display(cell.source):
                cell.source = rest
            else:  # a cell with no source at all would lose its output too
                cell.metadata["tags"] = ["remove-input"]
    for cell in _tagged(page, "injected-parameters"):  # shown only if it changes something
        defaults = assignments(_tagged(page, "parameters")[0].source)
        if assignments(cell.source).items() <= defaults.items():
            page.cells.remove(cell)
    links = f"Download {{download}}`this notebook <downloads/{name}.ipynb>`"
    if _tagged(executed, "solution"):
        links += f", or {{download}}`one without solutions <downloads/{name}-student.ipynb>`"
    if not any(cell.get("outputs") for cell in page.cells):
        links = f"**This page was not run in this build**, so it shows no results. {links}"
    page.cells.insert(1, nbformat.v4.new_markdown_cell(f"{links}. {launch.launch_links(name)}"))
    return page

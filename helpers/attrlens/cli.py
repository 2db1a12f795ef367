"""The command line. Each command is a few lines over the function of its name.

Nothing heavy is imported until a command runs.
"""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter, validators

import attrlens
from attrlens.errors import AttrlensError, AttrlensWarning
from attrlens.startup import collect_less_garbage

app = App(
    name="attrlens",
    help="What the words in a CLIP classifier really measure.",
    default_parameter=Parameter(negative=()),
    help_formatter="plain",
    version_flags=[],
    suppress_keyboard_interrupt=False,
)

_IMAGES = "A folder, a CSV with the columns path and label, or dataset:split."
Images = Annotated[str, Parameter(help=_IMAGES)]
Model = Annotated[str, Parameter(help="A saved classifier.")]
Output = Annotated[str | None, Parameter(alias="-o", help="The file to write.")]
Pool = Annotated[str, Parameter(help="A built-in pool, or a text, CSV or JSON file.")]
Seed = Annotated[
    int, Parameter(help="For random draws.", validator=validators.Number(gte=0, lt=2**32))
]
Backbone = Annotated[
    str, Parameter(help="RN50, ViT-B/32, hf-hub:OWNER/NAME, ARCH:TAG, ARCH:FILE or local-dir:DIR.")
]
Precision = Annotated[
    Literal["exact", "fast"], Parameter(help="fast embeds images in 16 or 8 bits.")
]
Device = Annotated[
    str | None, Parameter(help="cpu, cuda, cuda:1 or mps. The default is a GPU if there is one.")
]


def _check(output: str | None, *inputs: str | None) -> None:
    from attrlens.files import check_output

    if output is not None:
        check_output(output, *inputs)


def _check_picture(picture: str | None, *inputs: str | None) -> None:
    if picture is not None:
        from attrlens.display.sheets import check_picture

        check_picture(picture, *inputs)


def _write(table: Any, output: str | None) -> None:
    from attrlens.files import write_csv

    if output is not None:
        write_csv(table, output)


@app.default
def _no_command() -> None:
    raise AttrlensError("Name a command. attrlens --help lists them.")


@app.command
def select(
    train: Images,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    pool: Pool = "default",
    k: Annotated[int, Parameter(name="-k")] = 5,
    method: Literal["pursuit", "probe", "mean"] = "pursuit",
    shots: int | None = None,
    truth: float | None = None,
    ignore: tuple[str, ...] = (),
    unlabelled: str | None = None,
    quick: bool = False,
    seed: Seed = 0,
    backbone: Backbone = "RN50",
    precision: Precision = "exact",
    device: Device = None,
) -> None:
    """Choose each class's words from its images.

    Args:
        output: The JSON file to write.
        k: Words per class, at most.
        method: Our selector, or one of the paper's.
        shots: Use only this many images of each class.
        truth: The share of a class's images that must have a word (default 0.5). 0 asks for none.
        quick: Do not cross-validate.
        ignore: A phrase for what no class may lean on, such as watermark. It may be repeated.
        unlabelled: Set the biases for these images, which should cover most classes.
    """
    _check(output, train, pool, unlabelled)
    model = attrlens.select(
        train, pool, k, method, shots, truth=truth, unlabelled=unlabelled, seed=seed,
        ignore=ignore, validate=not quick, backbone=backbone, precision=precision, device=device,
    )  # fmt: skip
    model.save(output)
    print(model)


@app.command
def classify(
    model: Model,
    images: Images,
    /,
    *,
    output: Output = None,
    precision: Precision = "exact",
    device: Device = None,
) -> None:
    """Classify images with a saved classifier."""
    from attrlens.files import as_csv

    _check(output, model, images)
    predictions = attrlens.classify(model, images, precision, device=device)
    _write(predictions.table, output)
    if output is None:
        print(as_csv(predictions.table), end="")
    print(predictions, file=sys.stdout if output else sys.stderr)


@app.command
def explain(
    model: Model,
    image: str,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    against: str | None = None,
    train: str | None = None,
    device: Device = None,
) -> None:
    """Show why an image got its class, and not another.

    Args:
        image: An image file.
        output: The picture to write, such as why.png.
        against: The other class. The default is the one that the image's folder names, if that
            lost, or else the runner-up.
        train: Labelled images to show beside each word, if the train set has moved.
    """
    _check_picture(output, model, image, train)
    why = attrlens.explain(model, image, against, train=train, device=device)
    if output is not None:
        why.save(output)
    print(why)


@app.command
def shift(
    before: Images,
    after: Images,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    picture: str | None = None,
    pool: Pool = "default",
    backbone: Backbone = "RN50",
    precision: Precision = "exact",
    device: Device = None,
) -> None:
    """Describe how the second set of images differs from the first.

    Args:
        output: The CSV to write, with every attribute's change.
        picture: The picture to write, such as themes.png, with each theme's typical images.
    """
    _check(output, before, after, pool)
    _check_picture(picture, before, after, pool)
    options: dict[str, Any] = {"backbone": backbone, "precision": precision, "device": device}
    table = attrlens.shift(before, after, pool, **options)
    themes = attrlens.themes(before, after, pool, **options)
    _write(table, output)
    if picture is not None:
        themes.save(picture)
    print(themes, "The two ends of the full list:", sep="\n\n")
    print(table.drop(table.index[5:-5]).round(2).to_string(index=False))
    print(f"All attributes share a change of {table.attrs['shared']:+.2f}, which is taken off.")
    print(f"{table['significant'].sum()} of {len(table)} attributes changed by more than chance")


@app.command
def report(
    train: Images,
    test: str | None = None,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    pool: Pool = "default",
    k: Annotated[int, Parameter(name="-k")] = 5,
    descriptors: str | None = None,
    heatmaps: int = 24,
    seed: Seed = 0,
    backbone: Backbone = "RN50",
    precision: Precision = "exact",
    device: Device = None,
) -> None:
    """Write one HTML file in which to explore these images' words.

    Args:
        test: Images to show and score. The default is a held-out part of the first set.
        output: The HTML file to write.
        k: Words for each class.
        descriptors: A JSON file of descriptors to set beside the chosen words.
        heatmaps: How many images get heatmaps.
    """
    written = attrlens.report(
        train, test, output, pool=pool, k=k, descriptors=descriptors, heatmaps=heatmaps, seed=seed,
        backbone=backbone, precision=precision, device=device,
    )  # fmt: skip
    print(written)


@app.command
def audit(
    descriptors: str,
    test: Images,
    /,
    *,
    output: Output = None,
    details: str | None = None,
    test_classes_only: bool = False,
    pool: Pool = "default",
    seed: Seed = 0,
    backbone: Backbone = "RN50",
    precision: Precision = "exact",
    device: Device = None,
) -> None:
    """Test descriptors with and without class names.

    Args:
        descriptors: A JSON file with a list of descriptors for each class.
        details: A second CSV to write, with each descriptor's checks and a better word.
        test_classes_only: Leave out classes that have no test image.
    """
    _check(output, descriptors, test, pool)
    _check(details, descriptors, test, pool)
    if details and output and os.path.realpath(details) == os.path.realpath(output):
        raise AttrlensError("--output and --details are two tables. Give each its own file.")
    result = attrlens.audit(
        descriptors, test, test_classes_only=test_classes_only, pool=pool, seed=seed,
        backbone=backbone, precision=precision, device=device,
    )  # fmt: skip
    _write(result.accuracy, output)
    _write(result.descriptors, details)
    print(result)


@app.command
def embed(
    images: Images,
    /,
    *,
    output: Output = None,
    backbone: Backbone = "RN50",
    precision: Precision = "exact",
    device: Device = None,
) -> None:
    """Embed images into the cache, and into a .npy file."""
    import numpy as np

    from attrlens.data.sources import load_images
    from attrlens.encoder.shares import embed_share
    from attrlens.files import replacing

    _check(output, images)
    found, encoder = load_images(images), attrlens.Encoder(backbone, precision, device)
    rank, count = embed_share(encoder, found, wait=output is not None)
    print(f"{count} images are embedded")
    if output and rank == 0:
        rows = attrlens.embed(found, backbone, precision, device=device)
        with replacing(output) as draft, draft.open("wb") as file:
            np.save(file, rows, allow_pickle=False)


@app.command
def fetch(*datasets: str, profile: str | None = None, mirror: str | None = None) -> None:
    """Download data sets.

    Args:
        datasets: Their names.
        profile: Also every data set that this profile uses.
        mirror: The address of a server to use instead.
    """
    from attrlens.data.fetch import fetch_all
    from attrlens.data.profiles import datasets_of

    if not (wanted := [*datasets, *(datasets_of(profile) if profile else [])]):
        raise AttrlensError("Name a data set, or give --profile.")
    fetch_all(wanted, mirror)


@app.command
def book(
    *chapters: str,
    profile: str = "starter",
    out: str = "_build",
    parameter: Annotated[list[tuple[str, str]] | None, Parameter(alias="-p")] = None,
    record: bool = False,
) -> None:
    """Run the chapters and build the site.

    Args:
        chapters: Numbers or names to run. The default is all.
        profile: starter, classroom or paper.
        out: The folder that gets html/, notebooks/, student/ and results/.
        parameter: A chapter parameter, as NAME VALUE.
        record: Keep this classroom run's tables in book/results.
    """
    from attrlens.site.build import build

    site = build(list(chapters), profile, out, dict(parameter or ()), record, commands=_manual())
    print(f"The site is in {site / 'index.html'}")


@app.command
def benchmark(
    *rows: str, output: Output = None, images: Images = "emoji", small: bool = False
) -> None:
    """Time this package beside stock open_clip.

    Args:
        rows: Which benchmarks. The default is images and text. all is every one but peers
            (OpenVINO and ONNX Runtime), starter-book and classroom-book.
        small: Use inputs a tenth of the size.
    """
    from attrlens.benchmarks import measure

    _check(output, images)
    table = measure(list(rows), images, small)
    _write(table, output)
    print(table.drop(columns="hardware").round(4).to_string(index=False, na_rep=""))
    print(table["hardware"].iloc[0])


def _manual() -> str:
    """Each command's help, as Markdown."""
    from rich.console import Console

    sections = []
    for name in (name for name in app if not name.startswith("-")):
        console = Console(file=(text := io.StringIO()), width=84)
        app.help_print([name], console=console)
        sections.append(f"## {name}\n\n```text\n{text.getvalue().strip()}\n```\n")
    return "\n".join(sections)


def run(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    with warnings.catch_warnings(action="always", category=AttrlensWarning):
        warnings.showwarning = lambda message, *_, **__: print(
            f"attrlens: warning: {message}", file=sys.stderr
        )
        try:
            app(argv, exit_on_error=False, print_error=False, result_action="return_none")
        except CycloptsError as error:
            print(f"attrlens: error: {' '.join(str(error).split())} (see --help)", file=sys.stderr)
            return 2
        except BrokenPipeError:  # the reader, such as head, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (AttrlensError, OSError, UnicodeError) as error:
            print(f"attrlens: error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("attrlens: stopped. Finished work is cached.", file=sys.stderr)
            return 130
    return 0


def main() -> int:
    """The ``attrlens`` program. This process is ours, so it may be set up for a quick start."""
    collect_less_garbage()
    if isinstance(sys.stdout, io.TextIOWrapper):  # names in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    return run()

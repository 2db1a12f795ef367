"""The command line: its grammar, and how errors reach the user. It imports nothing heavy."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from attrlens.errors import AttrlensError, AttrlensWarning
from attrlens.startup import lasting_imports

_IMAGES = "a folder, a CSV with the columns path and label, or dataset:split"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2**32 - 1")
    return int(text)


_SHARED: dict[str, dict[str, Any]] = {
    "--backbone": {
        "default": "RN50",
        "help": "RN50 (default), ViT-B/32, ViT-B/16, or open_clip's ARCH:TAG",
    },
    "--precision": {
        "default": "exact",
        "choices": ["exact", "fast"],
        "help": "fast embeds images in 16 or 8 bits",
    },
    "--pool": {
        "default": "default",
        "metavar": "NAME|FILE",
        "help": "a built-in pool, or a text, CSV or JSON file",
    },
    "--seed": {"default": 0, "type": _seed, "help": "for random draws (default 0)"},
}


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The main parser, and each command's."""
    main = _Parser(
        prog="attrlens", description="What the words in a CLIP classifier really measure."
    )
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str, output: str = "") -> Any:
        parser = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if output:
            parser.add_argument(
                "-o",
                "--output",
                metavar=output,
                required=name == "select",
                help="the file to write",
            )
        for option in shared:
            parser.add_argument(option, **_SHARED[option])
        return parser.add_argument

    add = command("book", "run the chapters and build the site")
    add("chapters", nargs="*", metavar="CHAPTER", help="numbers or names to run (default: all)")
    add("--profile", default="starter", help="starter (default), classroom or paper")
    add(
        "--out",
        default="_build",
        metavar="DIR",
        help="gets html/, notebooks/, student/ and results/",
    )
    add(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="a chapter parameter",
    )
    add("--record", action="store_true", help="keep this classroom run's tables in book/results")

    add = command("fetch", "download data sets")
    add("datasets", nargs="*", metavar="DATASET")
    add("--profile", help="every data set that a profile uses")
    add("--mirror", metavar="URL", help="a server laid out like raw.githubusercontent.com")

    add = command(
        "embed",
        "embed images into the cache, and into a file",
        "--backbone",
        "--precision",
        output="FILE.npy",
    )
    add("images", metavar="IMAGES", help=_IMAGES)

    add = command(
        "select", "choose each class's words from its images", *_SHARED, output="MODEL.json"
    )
    add("train", metavar="TRAIN", help=_IMAGES)
    add("-k", type=int, default=5, help="words per class (default 5)")
    add(
        "--method", choices=["pursuit", "probe", "mean"], default="pursuit", help="default: pursuit"
    )
    add("--shots", type=int, metavar="N", help="use only N images of each class")
    add(
        "--truth",
        type=float,
        metavar="0..1",
        help="0: the most accurate words; 1: the most present (default 0.25)",
    )
    add(
        "--unlabelled",
        metavar="IMAGES",
        help="set the biases for these images, which cover most classes",
    )

    add = command(
        "classify", "classify images with a saved classifier", "--precision", output="FILE.csv"
    )
    add("model", metavar="MODEL.json")
    add("images", metavar="IMAGES", help=_IMAGES)

    add = command(
        "shift",
        "describe how two sets of images differ",
        "--pool",
        "--backbone",
        "--precision",
        output="FILE.csv",
    )
    add("before", metavar="BEFORE", help=_IMAGES)
    add("after", metavar="AFTER", help="the same, for the set to describe")

    add = command(
        "audit",
        "test descriptors with and without class names",
        "--backbone",
        "--precision",
        "--seed",
        output="FILE.csv",
    )
    add("descriptors", metavar="DESCRIPTORS.json", help='{"class": ["descriptor", ...], ...}')
    add("test", metavar="TEST", help=_IMAGES)
    add(
        "--test-classes-only", action="store_true", help="leave out classes that have no test image"
    )

    add = command("benchmark", "time this package beside stock open_clip", output="FILE.csv")
    add("rows", nargs="*", metavar="ROW", help="which benchmarks (default: images text), or all")
    add(
        "--images",
        metavar="IMAGES",
        default="emoji",
        help="the images to time (default: the starter's)",
    )
    add("--small", action="store_true", help="inputs a tenth of the size")
    return main, dict(commands.choices)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = vars(parsers()[0].parse_args(argv))
    with lasting_imports():
        from attrlens import commands

    if isinstance(sys.stdout, io.TextIOWrapper):  # names in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")

    with warnings.catch_warnings():
        warnings.simplefilter("always", AttrlensWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"attrlens: warning: {message}", file=sys.stderr
        )
        try:
            commands.run(**arguments)
        except BrokenPipeError:  # the reader, such as head, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (AttrlensError, OSError, UnicodeError) as error:
            print(f"attrlens: error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("attrlens: stopped. Finished work is cached.", file=sys.stderr)
            return 130
    return 0

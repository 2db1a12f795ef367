"""A quicker start and end for the processes that are ours: a command, or a chapter's kernel."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Keep the garbage collector off what this block imports, and off everything at exit.

    Torch and its companions make a great many objects that are never garbage. Searching them again
    and again takes a second or two of every run.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(gc.freeze)
        if enabled:
            gc.enable()

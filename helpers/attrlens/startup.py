"""A quick start and end for the processes that are ours: the command, and a chapter's kernel."""

import atexit
import gc
import sys


def collect_less_garbage() -> None:
    """Torch makes a great many objects that are never garbage, and searching them takes a second."""
    gc.set_threshold(500_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would print each of its objects as a leak
        gc.freeze()

"""What the chapters share beyond the methods: profiles, recorded results, claims and displays."""

import warnings
from typing import Any

from attrlens.errors import AttrlensWarning
from attrlens.startup import lasting_imports

with lasting_imports():
    from attrlens.lesson.lesson import Lesson, Pool

# open_clip asks for notebook widgets on import. Progress bars here are plain text and need none.
warnings.filterwarnings("ignore", message="IProgress not found")

_show_warning = warnings.showwarning


def _show_on_page(message: Any, category: type[Warning], *rest: Any, **more: Any) -> None:
    """The site drops standard error, and a warning about the reader's data must reach the page."""
    if issubclass(category, AttrlensWarning):
        print(f"Warning: {message}")
    else:
        _show_warning(message, category, *rest, **more)


warnings.showwarning = _show_on_page

__all__ = ["Lesson", "Pool"]

"""What the chapters share beyond the methods: profiles, recorded results, claims and displays."""

import warnings

from attrlens.lesson.lesson import Lesson, Pool

# open_clip asks for notebook widgets on import. Progress bars here are plain text and need none.
warnings.filterwarnings("ignore", message="IProgress not found")

__all__ = ["Lesson", "Pool"]

"""What the chapters share beyond the methods: profiles, recorded results, claims and displays."""

from attrlens.lesson.lesson import Lesson

__all__ = ["Lesson"]

"""Progress bars that appear only on long work."""

from tqdm import tqdm


def progress(total: int, what: str) -> tqdm:
    """A bar on standard error that shows after two seconds and clears itself."""
    return tqdm(total=total, desc=what, delay=2, mininterval=0.5, leave=False)

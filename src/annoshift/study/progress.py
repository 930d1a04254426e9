"""Progress for long stages, as plain lines that read well in a terminal and in a log."""

import sys
import time
from collections.abc import Callable

_SECONDS_BETWEEN_LINES = 10


def counter(task: str) -> Callable[[int, int], None]:
    """A callback that takes how many items are done, and their total."""
    last = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{task}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    return show

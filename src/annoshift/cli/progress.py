"""Progress on stderr, for work that takes long enough to want it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from annoshift.cli.outputs import say

QUIET_SECONDS = 3.0
_REPEAT_SECONDS = 20.0


@contextmanager
def reporting(first: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that names the current step. Quick work prints nothing; a slow step is repeated."""
    current, done, start = first, threading.Event(), time.monotonic()

    def step(name: str) -> None:
        nonlocal current
        current = name

    def watch() -> None:
        shown, shown_at, wait = "", start, QUIET_SECONDS
        while not done.wait(wait):
            now, wait = time.monotonic(), 1.0
            if current != shown or now - shown_at > _REPEAT_SECONDS:
                shown, shown_at = current, now
                say(f"[{now - start:.0f} s] {shown}")

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield step
    finally:
        done.set()
        watcher.join()

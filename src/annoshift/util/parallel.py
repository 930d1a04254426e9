"""Work spread over threads or a Dask cluster, with the results that one process would give."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from annoshift.util.errors import InputError, require_extra
from annoshift.util.version import VERSION

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT = 10  # seconds for the scheduler to answer
_PATIENCE = 60  # seconds without any worker
_MOST_THREADS = 8  # each may hold a large image
_AHEAD = 3  # items in flight for each of the workers' threads


def imap(
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Generator[Result, None, None]:
    """`map`, here or on the Dask scheduler at that address. Few items are in flight, to bound memory.

    The function and the items must pickle. If a worker dies, another repeats its items.
    """
    if scheduler is None:
        yield from map(function, items)
        return
    with _connected(scheduler) as client:
        flying: deque[Future] = deque()
        for item in items:
            flying.append(client.submit(_Call(function, item), pure=False))
            while len(flying) > _AHEAD * max(_threads(client), 1):
                yield _result(client, flying.popleft(), scheduler)
        while flying:
            yield _result(client, flying.popleft(), scheduler)


class _Call:
    """A closed object: Dask would search a bare item's tuples for tasks."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function, self.item, self.release = function, item, VERSION

    def __call__(self) -> Any:
        if self.release != VERSION:
            raise InputError(f"A Dask worker has annoshift {VERSION}. Install {self.release} on all.")
        return self.function(self.item)


def _threads(client: Client) -> int:
    try:
        return int(sum(client.nthreads().values()))
    except (OSError, RuntimeError, AttributeError) as error:  # by how far the client is with closing
        raise CancelledError from error


def _result(client: Client, future: Future, address: str) -> Any:
    """Dask itself would wait for ever for a worker."""
    from distributed import wait

    while not future.done():
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {address} has had no worker for {_PATIENCE} s. "
                f"Start one with: dask worker {address}"
            ) from None
        except (OSError, RuntimeError, AttributeError) as error:
            raise CancelledError from error
        with suppress(TimeoutError):
            wait(future, timeout=1)
    try:
        return future.result()
    except RuntimeError as error:
        if "deserializ" not in str(error):
            raise
        raise InputError(
            f"The Dask scheduler at {address} can't load the work. Start it and its workers from an "
            "environment like this one; for a benchmark, from the project's folder."
        ) from None


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    require_extra("dask", "distributed")
    import dask.config
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError

    # Data goes with its task, so that a dead worker takes nothing with it.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}), _quiet():
        try:
            client = Client(address, timeout=_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` prints, "
                "such as tcp://127.0.0.1:8786, or leave out --scheduler."
            ) from None
        try:
            with client, client.as_current():
                yield client
        except KilledWorker:
            raise InputError(
                f"The workers of {address} keep dying on one piece of work. Give each more memory."
            ) from None
        except (CancelledError, ClosedClientError):
            raise InputError(f"The Dask scheduler at {address} went away. Start it, and run again.") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each lost connection, which our errors already explain."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def one_thread() -> AbstractContextManager[object]:
    """Keep the numerical libraries to one thread each, so that their sums don't depend on the machine."""
    return _libraries(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Found again after any import, which may have loaded another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def threaded(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` on as many threads as `OMP_NUM_THREADS` says, or else as there are cores."""
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(int(asked) if asked.isdecimal() else cpu_count(), len(items), _MOST_THREADS)
    if threads <= 1:
        return list(map(function, items))
    # The threads change the filters in no fixed order, so this puts the caller's back.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))

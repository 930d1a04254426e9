"""Work spread over a Dask cluster, with the results that one process would give."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from annoshift.errors import InputError, require_extra

if TYPE_CHECKING:
    from distributed import Client, Future
    from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAIT = 10  # seconds, for the scheduler to answer and for its first worker
_AHEAD = 3  # items in flight for each of the workers' threads


def imap(
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """`map`, here or on the Dask scheduler at that address. Few items are in flight, to bound memory.

    The function and the items must pickle. If a worker dies, another repeats its items.
    """
    if scheduler is None:
        yield from map(function, items)
        return
    with _connected(scheduler) as client:
        flying: deque[Future] = deque()
        room = _AHEAD * sum(client.nthreads().values())
        for item in items:
            # One closed object, or Dask would look for tasks among the item's tuples.
            flying.append(client.submit(_Call(function, item), key=None, pure=False))
            if len(flying) > room:
                yield flying.popleft().result()
        while flying:
            yield flying.popleft().result()


class _Call:
    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function, self.item = function, item

    def __call__(self) -> Any:
        return self.function(self.item)


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    require_extra("dask", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client


def one_thread() -> AbstractContextManager[object]:
    """Keep the numerical libraries to one thread each, so that their sums don't depend on the machine."""
    return _libraries().limit(limits=1)


@cache
def _libraries() -> ThreadpoolController:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

"""Gives a public function the keywords of `Settings`: for type checkers, `help` and `inspect.signature`."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from annoshift.core.settings import OPTIONS

Keywords = ParamSpec("Keywords")
Returned = TypeVar("Returned", covariant=True)


class TakesDomains(Protocol[Keywords, Returned]):
    def __call__(
        self, a: Any, b: Any = None, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Returned: ...


def keywords_of(
    record: Callable[Keywords, object],
) -> Callable[[Callable[..., Returned]], TakesDomains[Keywords, Returned]]:
    """Replace a function's `**keywords` by the record's, and `{options}` in its docstring by their help."""

    def decorate(function: Any) -> TakesDomains[Keywords, Returned]:
        own = inspect.signature(function)
        more = [one.replace(annotation=one.empty) for one in inspect.signature(record).parameters.values()]
        function.__signature__ = own.replace(parameters=[*list(own.parameters.values())[:-1], *more])
        described = "\n".join(f"{name}\n    {option.help}" for name, option in OPTIONS.items())
        function.__doc__ = (function.__doc__ or "").replace(
            "{options}", textwrap.indent(described, "    ").strip()
        )
        return cast("TakesDomains[Keywords, Returned]", function)

    return decorate

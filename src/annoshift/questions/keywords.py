"""Gives a public function the keywords of `Settings`: for type checkers, `help` and `inspect.signature`."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from annoshift.core.options import Option
from annoshift.core.scale import Scale
from annoshift.core.settings import OPTIONS, Settings
from annoshift.util.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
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

    return cast("Any", taking(OPTIONS))


def taking(options: Mapping[str, Option[Any, Any]]) -> Callable[[Function], Function]:
    """The same for some options."""

    def decorate(function: Any) -> Any:
        own, by_keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        more = [
            inspect.Parameter(name, by_keyword, default=option.default) for name, option in options.items()
        ]
        function.__signature__ = own.replace(parameters=[*list(own.parameters.values())[:-1], *more])
        described = "\n".join(f"{name}\n    {option.help}" for name, option in options.items())
        function.__doc__ = (function.__doc__ or "").replace(
            "{options}", textwrap.indent(described, "    ").strip()
        )
        return function

    return decorate


def check_tolerance(scale: Scale, settings: Settings) -> None:
    if scale.unit == "rate" and (size := settings.tolerance or 0) >= 1:
        raise InputError(
            f"--tolerance is {size:g}, but the gap of this label is a share, under 1. For {size:g} points, "
            f"give {size / 100:g}."
        )

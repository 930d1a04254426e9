"""How a result shows itself to a user of Python."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from annoshift.report import json, text
from annoshift.report.model import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Views(ABC):
    """The page is imported when it is asked for, since Matplotlib is slow to load."""

    @abstractmethod
    def _report(self) -> Report[Any]: ...

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, in the shape that `annoshift schema` describes."""
        return dict(json.plain(self._report().data()))

    def to_html(self) -> str:
        """The full report, as the text of one offline page."""
        from annoshift.report import page

        return page.render(self._report())

    def plot(self) -> Figure:
        """The report's main figure."""
        return self._report().figure()

    def __str__(self) -> str:
        return text.render(self._report())

    def _repr_html_(self) -> str:
        from annoshift.report import page

        return page.notebook(self._report())

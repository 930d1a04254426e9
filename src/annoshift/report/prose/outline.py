"""What the reports of `raters` and `drift` say, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from annoshift.core.scale import Scale
from annoshift.report.prose.brief import Brief
from annoshift.report.prose.tables import Table
from annoshift.report.prose.terms import Terms

POINTS = {"Points": "Percentage points: from 40% to 55% is 15 points."}


@dataclass(frozen=True)
class Outline:
    title: str
    verdict: str
    brief: Brief
    tables: Sequence[Table]
    assumptions: Sequence[str]
    methods: str  # a paragraph for a paper
    words: Mapping[str, str]  # the glossary

    @property
    def answer(self) -> list[str]:
        brief = self.brief
        return [brief.what, brief.size, brief.certainty, f"Next: {brief.action[0].lower()}{brief.action[1:]}"]


def units(scale: Scale) -> Terms:
    """The words for a label's levels and units."""
    stand_in: Any = SimpleNamespace(scale=scale, annotation=SimpleNamespace(unit=scale.unit))
    return Terms(stand_in)

"""What the reports of `raters` and `drift` say, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annoshift.report.prose.brief import Brief
from annoshift.report.prose.tables import Table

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
    steps: Sequence[tuple[str, str]] = ()  # what to do next, each with its command

    @property
    def answer(self) -> list[str]:
        brief = self.brief
        return [brief.what, brief.size, brief.certainty, f"Next: {brief.action[0].lower()}{brief.action[1:]}"]

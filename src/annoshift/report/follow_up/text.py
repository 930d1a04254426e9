"""For the terminal: the answer, then the tables."""

from annoshift.core.drift import DriftResult
from annoshift.core.raters import RaterResults
from annoshift.report.prose import drift, raters, tables
from annoshift.report.prose.outline import Outline
from annoshift.report.text import bullets, table_text

_MOST_ROWS = 36


def outline(result: RaterResults | DriftResult, most: int = _MOST_ROWS, *, cases: bool = True) -> Outline:
    return (
        raters.outline(result, most, cases=cases)
        if isinstance(result, RaterResults)
        else drift.outline(result, most)
    )


def render(result: RaterResults | DriftResult, *, warnings: bool = True) -> str:
    said = outline(result)
    blocks = ["\n".join(said.answer), *map(table_text, said.tables)]
    blocks += [bullets("Assumed", said.assumptions), bullets("Guessed while reading", tables.guesses(result))]
    return "\n\n".join(filter(None, [*blocks, bullets("Warnings", result.warnings if warnings else ())]))

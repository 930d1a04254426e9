"""For the terminal: the answer, then the tables."""

from annoshift.core.drift import DriftResult
from annoshift.core.raters import RaterResults
from annoshift.report.prose import drift, raters, tables
from annoshift.report.prose.outline import Outline
from annoshift.report.text import bullets, next_steps, table_text

_MOST_ROWS = 36


def outline(result: RaterResults | DriftResult, most: int = _MOST_ROWS, *, cases: bool = True) -> Outline:
    return (
        raters.outline(result, most, cases=cases)
        if isinstance(result, RaterResults)
        else drift.outline(result, most)
    )


def render(result: RaterResults | DriftResult, *, warnings: bool = True, passed_on: bool = False) -> str:
    """Text that is `passed_on`, as to MLflow, names single cases only if the user allowed it."""
    said = outline(result, cases=not passed_on or (isinstance(result, RaterResults) and result.show_cases))
    blocks = ["\n".join(said.answer), *map(table_text, said.tables)]
    blocks += [
        bullets("Assumed", said.assumptions),
        next_steps(said.steps),
        bullets("Guessed while reading", tables.guesses(result)),
    ]
    return "\n\n".join(filter(None, [*blocks, bullets("Warnings", result.warnings if warnings else ())]))

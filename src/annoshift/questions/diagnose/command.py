"""`annoshift diagnose`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import annoshift
from annoshift.questions.question import Question
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing

if TYPE_CHECKING:
    from annoshift.core.result import FindingResults, ManyResults, Result
    from annoshift.report.model import Report

FOR = {"dest": "target", "metavar": "NAME", "help": "of more than two domains, the one to act on"}


def _run(files: list[str], **keywords: Any) -> Report[Any]:
    return annoshift.diagnose(files, **keywords)._report()


def chosen(result: Result | ManyResults | FindingResults, target: str | None) -> Result:
    """The comparison that --for names."""
    from annoshift.core.result import named

    each = named(result)
    matches = [one for name, one in each.items() if target is None or fold(name) == fold(target)]
    if len(matches) != 1:
        raise InputError(f"Name the domain to act on with --for: one of {listing(each, 20)}.")
    return matches[0]


DIAGNOSE = Question(
    name="diagnose",
    place=1,
    description="Say whether domains differ in grading, case mix or measuring, and by how much.",
    examples="""\
  annoshift diagnose delft.csv leiden.xlsx --label grade --group patient --html report.html
  annoshift diagnose all.csv --domain site --reference delft --label grade --cut 2
  annoshift diagnose first.csv second.csv --label grade --id slide --paired
  annoshift diagnose delft/ leiden/ --cut 2

Lists go by commas. Exit codes: 0 done, 1 --fail-on met, 2 bad input, 3 a fault in annoshift.""",
    run=_run,
    fail_on="exit with 1 if annotation shift is detected; also if the data can't tell; or on any verdict but "
    "no_shift",
)

"""What `reread` says."""

from collections.abc import Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

from annoshift.core.result import FindingResults, Result, named
from annoshift.questions.diagnose.prose.advice import diagnose_command
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.questions.reread.answers import UNGRADABLE
from annoshift.util.words import count, listing, quote


def of_worksheet(
    whole: Result | FindingResults,
    drawn: Mapping[str, int],
    half_width: float,
    files: Sequence[Path],
    filled: Path,
    columns: Sequence[str],
    allowed: str,
    same_reader: bool,
) -> str:
    """`drawn` has the number of cases under each site's name."""
    result = next(iter(named(whole).values()))
    terms, of_a, of_b = Terms(result), drawn.get(result.a.name, 0), drawn.get(result.b.name, 0)
    who = "the same reader as before" if result.reread else "one reader"
    if same_reader:
        opening = f"Drew {count(of_b, 'case')} of {terms.b}, for the graders of {terms.a} to label blind."
    elif of_a and of_b:
        opening = (
            f"Drew {count(of_b, 'case')} of {terms.b} and {count(of_a, 'control')} of {terms.a}, mixed, for "
            f"{who} to label blind."
        )
    else:
        opening = f"Drew {count(of_a + of_b, 'case')} of {terms.b if of_b else terms.a}. They count only if "
        opening += f"graded by the reader of the earlier {'controls' if of_b else 'cases'}."
    expected = (
        f"With a reader who mostly agrees with the graders, expect a {terms.interval} of about "
        f"±{terms.amount(half_width, signed=False)} {terms.unit}"
    )
    expected += f" for {quote(columns[0])}" * (len(columns) > 1)
    expected += ", with the earlier re-reads." if result.reread else "."
    keys = [file for file in files if file.name.endswith(".key.csv")]
    if pages := list(dropwhile(lambda file: file.suffix.lower() != ".html", files[: -1 - len(keys)])):
        what = f"{pages[0]}, which holds the cases and"
        if pages[1:]:
            what = f"{pages[0]} and the folder {pages[1]}, to keep side by side. The page"
        task = f"Give them {what} opens in a browser. It saves {filled.name}, with their name for NAME, "
        task += "which they send back."
    else:
        task = (
            f"Give them {filled}, to fill in the column{'s' * (len(columns) > 1)} {listing(columns, 4)} with "
            f'{allowed}; or with "{UNGRADABLE}". For a page to grade in instead, end --out in .html.'
        )
    for key in keys:
        task += (
            "\nThe two sites use the same ids, so an id alone doesn't say which case is meant. Have someone "
            f"else fetch the cases by {key}, which the reader mustn't see."
        )
    assert result.origin is not None
    settings = dict(whole.settings or result.origin.settings.recorded)
    settings["reread"] = [*settings.get("reread", ()), str(filled)]
    if same_reader:
        settings["same_reader"] = True
    return "\n".join(
        [
            opening,
            expected,
            "",
            task,
            f"Keep {files[-1]} from the reader: it holds each case's site. Once the labels are in, run:",
            f"  {diagnose_command(result, settings)}",
        ]
    )

"""`annoshift reread`."""

from typing import Any

import annoshift
from annoshift.core.settings import Settings
from annoshift.questions.diagnose.command import FOR, chosen
from annoshift.questions.drift.command import SinceWhen
from annoshift.questions.outlines import asks_for_outlines
from annoshift.questions.question import Done, Question
from annoshift.util.errors import InputError


def _run(
    files: list[str], out: str | None, cases: int, show: list[str] | None, target: str | None, **keywords: Any
) -> Done:
    from annoshift.questions.reread.run import sheet_path

    sheet_path(out, cases)
    if asks_for_outlines(files, settings := Settings(**keywords)):
        from annoshift.questions.outlines.run import compare_domains

        if target:
            raise InputError("Outlines are re-read for two domains at a time. Give those, and no --for.")
        outlines = compare_domains(files, None, settings, modelled=False)
        sheet = annoshift.reread(outlines, out, cases=cases, show=show)
        return Done(str(sheet), [*outlines.warnings, *sheet.warnings])
    if keywords["time"] and not keywords["at"] and len(files) == 1:
        asked = {name: keywords[name] for name in SinceWhen.options().keys() & keywords.keys()}
        cut, target = annoshift.drift(files[0], **asked).comparison
        keywords |= cut
    result = annoshift.diagnose(files, **keywords)
    keywords["progress"]("Drawing the cases")
    drawn_from = result if keywords["findings"] else chosen(result, target)
    sheet = annoshift.reread(drawn_from, out, cases=cases, show=",".join(show or ()))  # type: ignore[arg-type]
    return Done(str(sheet), [*result._report().warnings(), *sheet.warnings])


REREAD = Question(
    name="reread",
    place=2,
    description="Draw cases of both sites for one reader, and write a blind worksheet.",
    examples="""\
  annoshift reread delft.csv leiden.csv --label grade --id case --out reread.xlsx
  annoshift diagnose delft.csv leiden.csv --label grade --id case --reread reread.xlsx

Give the flags that you give to diagnose. With --reread, this draws a second batch.
With one table and --time, it draws from before and since the latest change that `annoshift drift` finds.""",
    run=_run,
    flags={
        "--cases": {
            "type": int,
            "default": 200,
            "metavar": "N",
            "help": "how many, of both sites together (default: %(default)s)",
        },
        "--show": {"action": "append", "metavar": "COLS", "help": "columns for the reader to see"},
        "--out": {
            "metavar": "PATH",
            "help": ".csv, .tsv, .xlsx, or .html for a page; images always get one (default: reread.csv)",
        },
        "--for": FOR,
    },
)

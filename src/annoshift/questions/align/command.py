"""`annoshift align`."""

from typing import Any

import annoshift
from annoshift.core.settings import Settings
from annoshift.questions.diagnose.command import FOR, chosen
from annoshift.questions.outlines import refuse_outlines
from annoshift.questions.question import Done, Question
from annoshift.util.errors import InputError


def _run(files: list[str], out: str | None, target: str | None, trust_model: bool, **keywords: Any) -> Done:
    from annoshift.questions.align.run import check_unweighted, copy_path

    copy_path(out)  # these checks come before the long work
    check_unweighted(keywords["weights"])
    refuse_outlines("align", files, Settings(**keywords))
    if keywords["findings"]:
        raise InputError(
            "`annoshift align` takes one label at a time. Name it with --label, and the other findings with "
            "--ignore."
        )
    result = annoshift.diagnose(files, **keywords)
    keywords["progress"]("Aligning the labels")
    path = copy_path(out)  # again, since another command may have taken a name meanwhile
    copy = annoshift.align(chosen(result, target), path, trust_model=trust_model)
    return Done(str(copy), [*result._report().warnings(), *copy.warnings])


ALIGN = Question(
    name="align",
    place=4,
    description="Write a copy of B with labels on A's scale, and case-mix weights.",
    examples="""\
  annoshift align delft.csv leiden.csv --label grade --id case --reread reread.xlsx --out aligned.csv

Give the flags that you give to diagnose. No file is ever overwritten.""",
    run=_run,
    flags={
        "--out": {"metavar": "PATH", "help": ".csv, .tsv, .xlsx or .parquet (default: aligned.csv)"},
        "--for": FOR,
        "--trust-model": {"action": "store_true", "help": "align on a gap that is only suggested"},
    },
)

"""`annoshift raters` and `annoshift drift`."""

from __future__ import annotations

from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import annoshift
from annoshift.cli.outputs import Outputs, say, show, warn, write
from annoshift.util.errors import InputError
from annoshift.util.progress import progress_bar

if TYPE_CHECKING:
    from annoshift.core.drift import DriftResult
    from annoshift.core.raters import RaterResults


def raters(table: str, out: str | None, **keywords: Any) -> int:
    outputs = _outputs(table, keywords)
    paths = [Path(name).expanduser().resolve() for name in (out, outputs.html, outputs.json) if name]
    if len(set(paths)) < len(paths):
        raise InputError(f"--out names {out}, as another output does. Give each its own file.")
    with progress_bar("Reading the data") as step:
        result = annoshift.raters(table, out=out, progress=step, **keywords)
    if out:
        say(f"Wrote {out}")
    _deliver(result, table, outputs)
    return _exit_code(outputs.fail_on, bool(result.flagged), result.undecided, False)


def drift(table: str, fail_since: date | None, **keywords: Any) -> int:
    outputs = _outputs(table, keywords)
    if fail_since and not outputs.fail_on:
        raise InputError("--fail-since limits --fail-on. Give that too, or leave it out.")
    with progress_bar("Reading the data") as step:
        result = annoshift.drift(table, progress=step, **keywords)
    _deliver(result, table, outputs)
    changes, others = (
        [own for own in found if own.at >= (fail_since or date.min)]
        for found in (result.changes, result.other_changes)
    )
    # A known change that is passed says nothing of whether the data could show another.
    undecided = any(own.diagnosis.undecided for own in others) or (
        not (result.changes or (fail_since and result.other_changes)) and result.undecided
    )
    return _exit_code(outputs.fail_on, bool(changes), undecided, bool(others))


def _outputs(table: str, keywords: dict[str, Any]) -> Outputs:
    """Taken out of the keywords, and checked before the long work."""
    outputs = Outputs(**{field.name: keywords.pop(field.name) for field in fields(Outputs)})
    outputs.check()
    return outputs


def _deliver(result: RaterResults | DriftResult, table: str, outputs: Outputs) -> None:
    from annoshift.report.follow_up import json, text

    try:
        show(json.render(result) if outputs.json == "-" else text.render(result, warnings=False) + "\n")
        warn(result.warnings)
    finally:
        if outputs.json and outputs.json != "-":
            write(outputs.json, json.render(result))
        if outputs.html or outputs.mlflow:
            from annoshift.report.follow_up import html

            page = html.render(result, [table])
        if outputs.html:
            write(outputs.html, page)
        if outputs.mlflow:
            from annoshift.tracking import log_follow_up

            texts = {
                "report.html": page,
                "result.json": json.render(result),
                "report.txt": f"{text.render(result, passed_on=True)}\n",
            }
            say(f"Logged run {log_follow_up(result, params={'files': [table]}, artifacts=texts)} to MLflow")


def _exit_code(fail_on: str | None, found: bool, undecided: bool, other: bool) -> int:
    if undecided and not found and fail_on == "annotation":
        say(
            "Warning: --fail-on annotation passes, but these data can't tell whether grading "
            "differs. To fail "
            "on that too, give --fail-on undecided."
        )
    met = {
        None: False,
        "annotation": found,
        "undecided": found or undecided,
        "any": found or undecided or other,
    }
    return int(met[fail_on])

"""Where a result goes: the terminal, files and MLflow."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annoshift.util.errors import InputError
from annoshift.util.files import write_text
from annoshift.util.private import with_names

if TYPE_CHECKING:
    from annoshift.report.model import Alarm, Report

# How each report of ours starts, whichever version wrote it.
_REPORT = re.compile(
    rb'\s*\{\s*"schema": \d+,\s*("answer": \[|"(domains|reference)":(?s:.*?)\n "answer": \[)'
    rb"|\s*<!doctype html>(?s:.*?): annoshift report</title>"
)


@dataclass(frozen=True, kw_only=True)
class Outputs:
    html: str | None = None
    json: str | None = None
    mlflow: bool = False
    fail_on: str | None = None

    def check(self, out: str | None = None) -> None:
        """Stop before the long work if its result would have nowhere to go, or would replace data."""
        if self.html == "-":
            raise InputError("--html writes a file. Give it a name, such as report.html.")
        given = {"--html": self.html, "--json": self.json}
        paths = [_check_path(flag, name) for flag, name in given.items() if name not in (None, "-")]
        if len(set(paths)) < len(paths):
            raise InputError(f"--html and --json both name {self.html}. Give each its own file.")
        if out and paths and Path(out).expanduser().resolve() in paths:
            raise InputError(f"--out names {out}, as another output does. Give each its own file.")
        if self.mlflow:
            from annoshift.tracking import check_store

            check_store()

    def deliver(self, report: Report[Any], files: Sequence[str]) -> int:
        """Show, write and log the report, and return the exit code."""
        from annoshift.report import json, text

        data = json.render(report.data()) if self.json or self.mlflow else ""
        try:
            show(data if self.json == "-" else text.render(report, warnings=False) + "\n")
            warn(report.warnings())
        finally:
            self._store(report, files, data)
        return int(self.fail_on is not None and self._fails(report.alarm()))

    def _store(self, report: Report[Any], files: Sequence[str], data: str) -> None:
        if self.json and self.json != "-":
            write(self.json, data)
        if not (self.html or self.mlflow):
            return
        from annoshift.report import page, text

        html = page.render(report, files)
        if self.html:
            write(self.html, html)
        if self.mlflow:
            from annoshift.tracking import log_run

            run, plain = report.run(), text.render(report, passed_on=True)
            run = replace(run, params={**report.result.settings, "files": list(files), **run.params})
            texts = {"report.html": html, report.json_name: data, "report.txt": f"{plain}\n"}
            say(f"Logged run {log_run(run, texts)} to MLflow")

    def _fails(self, alarm: Alarm) -> bool:
        if self.fail_on == "any":
            return alarm.anything
        if self.fail_on == "annotation" and alarm.undecided and not alarm.annotation:
            say(
                "Warning: --fail-on annotation passes, but these data can't tell whether grading differs"
                f"{alarm.where}. To fail on that too, give --fail-on undecided."
            )
        return alarm.annotation or (self.fail_on == "undecided" and alarm.undecided)


def show(text: str) -> None:
    """Print to stdout. A reader that has seen enough, as `head` soon has, doesn't stop the files."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again as it exits
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"The result can't be printed: {error.strerror}. Send it elsewhere.") from None


def say(line: str) -> None:
    """Print to stderr, whether or not anyone still reads it."""
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(f"Warning: {with_names(warning)}")


def _check_path(flag: str, name: str | None) -> Path:
    try:
        path = Path(name or "").expanduser().resolve()
        if path.is_dir() or str(name).endswith(("/", os.sep)):
            raise InputError(f"{flag} names the folder {name or '.'}. Give a file's name.")
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(100_000)
            if start and not _REPORT.match(start):
                raise InputError(
                    f"{flag} would overwrite {name}, which isn't a report of annoshift's. Give another name."
                )
        folder = next(parent for parent in path.parents if parent.exists())
        if not _is_stream(Path(name or "")) and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{flag} can't write {name}: {folder} isn't a folder that you may write to.")
    except (OSError, RuntimeError) as error:
        raise InputError(f"{flag} can't write {name}: {error}. Give another name.") from None
    return path


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and not replaced."""
    return path.is_fifo() or path.is_char_device()


def write(name: str, text: str) -> None:
    path = Path(name).expanduser()
    try:
        if _is_stream(path):
            path.write_bytes(text.encode())
        else:
            write_text(path.resolve(), text)
    except OSError as error:
        raise InputError(f"{name} can't be written: {error.strerror or error}. Give another place.") from None
    say(f"Wrote {name}")

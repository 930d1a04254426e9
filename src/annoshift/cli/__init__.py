"""The `annoshift` command: arguments to calls."""

from __future__ import annotations

import shlex
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from annoshift.cli.flags import QUESTIONS, parse
from annoshift.cli.outputs import Outputs, say, show, warn
from annoshift.questions.question import Done, Question
from annoshift.util.errors import InputError
from annoshift.util.progress import print_any_character, progress_bar

BAD_INPUT, OUR_FAULT, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    print_any_character()
    try:
        command, options = parse(sys.argv[1:] if arguments is None else arguments)
        if command in QUESTIONS:
            return _ask(QUESTIONS[command], **options)
        others: dict[str, Callable[..., int]] = {"demo": _demo, "cache": _cache, "schema": _schema}
        return others[command](**options)
    except SystemExit as done:  # --help and --version
        return int(done.code or 0)
    except InputError as error:
        say(f"Error: {error}")
        return BAD_INPUT
    except MemoryError:
        say("Error: The data doesn't fit in memory. Use a random sample, or fewer columns.")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED
    except Exception:
        say(traceback.format_exc().rstrip())
        say("This is a fault in annoshift, not in your data. Please report the lines above.")
        return OUR_FAULT


def _ask(question: Question, files: list[str], **keywords: Any) -> int:
    outputs = Outputs(**{own.name: keywords.pop(own.name) for own in fields(Outputs) if question.fail_on})
    outputs.check(keywords.get("out"))
    with progress_bar("Reading the data") as step:
        answer = question.run(files, progress=step, **keywords)
    if isinstance(answer, Done):
        show(f"{answer.text}\n")
        warn(answer.warnings)
        return 0
    if out := keywords.get("out"):
        say(f"Wrote {out}")
    return outputs.deliver(answer, files)


def _demo(folder: str, html: str | None, **outputs: Any) -> int:
    from annoshift.cli import demo

    files = [str(path) for path in demo.write(Path(folder).expanduser())]
    html = html or str(Path(folder, "report.html"))
    flags = [part for name, value in demo.OPTIONS.items() for part in (f"--{name}", value)]
    command = shlex.join(["annoshift", "diagnose", *files, *flags, "--html", html])
    say(f"{demo.STORY}\n\n$ {command}\n")
    return _ask(QUESTIONS["diagnose"], files, html=html, **outputs, **dict[str, Any](demo.OPTIONS))


def _schema() -> int:
    from annoshift.report.json import schema

    show(schema())
    return 0


def _cache(**options: Any) -> int:
    from annoshift.cli.cache import report

    show(report(**options))
    return 0

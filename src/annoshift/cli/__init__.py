"""The `annoshift` command: arguments to calls."""

from __future__ import annotations

import io
import shlex
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annoshift.cli.flags import parse
from annoshift.cli.outputs import Outputs, show
from annoshift.cli.progress import reporting
from annoshift.errors import InputError

if TYPE_CHECKING:
    from annoshift.rules import Rules

BAD_INPUT, OUR_FAULT, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(
            stream, io.TextIOWrapper
        ):  # a name that the terminal can't show mustn't lose the result
            stream.reconfigure(errors="backslashreplace")
    try:
        command, options = parse(sys.argv[1:] if arguments is None else arguments)
        return _COMMANDS[command](**options)
    except SystemExit as done:  # --help and --version
        return int(done.code or 0)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print(
            "Error: The data doesn't fit in memory. Use a random sample, or fewer columns.", file=sys.stderr
        )
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        print(
            "This is a fault in annoshift, not in your data. Please report the lines above.", file=sys.stderr
        )
        return OUR_FAULT


def _diagnose(files: list[str], no_harmonise: bool = False, rules: str | None = None, **keywords: Any) -> int:
    outputs = Outputs(**{field.name: keywords.pop(field.name) for field in fields(Outputs)})
    outputs.check([*files, *filter(None, (keywords.get("labels"), keywords.get("labels_b")))])
    with reporting("Reading the data") as step:
        from annoshift import diagnose

        result = diagnose(files, **keywords, harmonise=not no_harmonise, rules=_rules(rules), progress=step)
    return outputs.deliver(result, files)


def _rules(text: str | None) -> Rules:
    from annoshift.rules import Rules

    known = {field.name: field.type for field in fields(Rules)}
    values: dict[str, Any] = {}
    for entry in filter(None, (text or "").split(",")):
        name, _, value = (part.strip() for part in entry.partition("="))
        if name not in known:
            raise InputError(
                f"--rules has no rule {name!r}. Write NAME=NUMBER, with one of: {', '.join(known)}."
            )
        try:
            values[name] = (int if known[name] in (int, "int") else float)(value)
        except ValueError:
            raise InputError(f"--rules gives {name} the value {value!r}. Write {name}=NUMBER.") from None
    return Rules(**values)


def _demo(folder: str, html: str | None, **outputs: Any) -> int:
    from annoshift import demo

    files = [str(path) for path in demo.write(Path(folder).expanduser())]
    html = html or str(Path(folder, "report.html"))
    flags = [part for name, value in demo.OPTIONS.items() for part in (f"--{name}", value)]
    command = shlex.join(["annoshift", "diagnose", *files, *flags, "--html", html])
    print(f"{demo.STORY}\n\n$ {command}\n", file=sys.stderr, flush=True)
    return _diagnose(files, html=html, **outputs, **dict[str, Any](demo.OPTIONS))


def _schema() -> int:
    from annoshift.report.json import schema

    show(schema())
    return 0


_COMMANDS: dict[str, Callable[..., int]] = {"diagnose": _diagnose, "demo": _demo, "schema": _schema}

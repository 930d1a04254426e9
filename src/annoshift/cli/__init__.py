"""The `annoshift` command: arguments to calls."""

from __future__ import annotations

import shlex
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import annoshift
from annoshift.cli import follow_up
from annoshift.cli.flags import parse
from annoshift.cli.outputs import Outputs, say, show, tell
from annoshift.core.questions import SinceWhen
from annoshift.core.settings import UNWEIGHTED
from annoshift.util.errors import InputError
from annoshift.util.progress import print_any_character, progress_bar

if TYPE_CHECKING:
    from annoshift.core.result import FindingResults, ManyResults, Result

BAD_INPUT, OUR_FAULT, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    print_any_character()
    try:
        command, options = parse(sys.argv[1:] if arguments is None else arguments)
        return _COMMANDS[command](**options)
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


def _diagnose(files: list[str], **keywords: Any) -> int:
    outputs = Outputs(**{field.name: keywords.pop(field.name) for field in fields(Outputs)})
    outputs.check()
    with progress_bar("Reading the data") as step:
        result = annoshift.diagnose(files, progress=step, **keywords)
    return outputs.deliver(result, files)


def _reread(
    files: list[str], out: str | None, cases: int, show: str | None, target: str | None, **keywords: Any
) -> int:
    with progress_bar("Reading the data") as step:
        from annoshift._api.remedies import reread, sheet_path

        sheet_path(out, cases)
        if keywords["time"] and not keywords["at"] and len(files) == 1:
            asked = {name: keywords[name] for name in SinceWhen.options() if name in keywords}
            cut, target = annoshift.drift(files[0], progress=step, **asked).comparison
            keywords |= cut
        result = annoshift.diagnose(files, progress=step, **keywords)
        step("Drawing the cases")
        chosen = result if isinstance(result, annoshift.Findings) else _chosen(result, target)
        sheet = reread(chosen, out, cases=cases, show=show)
    return tell(sheet, result)


def _align(files: list[str], out: str | None, target: str | None, trust_model: bool, **keywords: Any) -> int:
    with progress_bar("Reading the data") as step:
        from annoshift._api.remedies import align, copy_path

        copy_path(out)
        _check_alignable(keywords)
        result = annoshift.diagnose(files, progress=step, **keywords)
        step("Aligning the labels")
        path = copy_path(out)  # again, since another command may have taken a name meanwhile
        copy = align(_chosen(result, target), path, trust_model=trust_model)
    return tell(copy, result)


def _check_alignable(keywords: dict[str, Any]) -> None:
    """Before the long work."""
    if keywords["findings"]:
        raise InputError(
            "`annoshift align` takes one label at a time. Name it with --label, and the other findings "
            "with --ignore."
        )
    if keywords["weights"]:
        raise InputError(f"`annoshift align` can't use --weights: {UNWEIGHTED}")


def _chosen(result: Result | ManyResults | FindingResults, target: str | None) -> Result:
    from annoshift.core.result import named
    from annoshift.util.words import fold, listing

    each = named(result)
    matches = [one for name, one in each.items() if target is None or fold(name) == fold(target)]
    if len(matches) != 1:
        raise InputError(f"Name the domain to act on with --for: one of {listing(each, 20)}.")
    return matches[0]


def _demo(folder: str, html: str | None, **outputs: Any) -> int:
    from annoshift.cli import demo

    files = [str(path) for path in demo.write(Path(folder).expanduser())]
    html = html or str(Path(folder, "report.html"))
    flags = [part for name, value in demo.OPTIONS.items() for part in (f"--{name}", value)]
    command = shlex.join(["annoshift", "diagnose", *files, *flags, "--html", html])
    say(f"{demo.STORY}\n\n$ {command}\n")
    return _diagnose(files, html=html, **outputs, **dict[str, Any](demo.OPTIONS))


def _schema() -> int:
    from annoshift.report.json import schema

    show(schema())
    return 0


def _cache(**options: Any) -> int:
    from annoshift.cli.cache import report

    show(report(**options))
    return 0


_COMMANDS: dict[str, Callable[..., int]] = {
    "diagnose": _diagnose,
    "reread": _reread,
    "align": _align,
    "raters": follow_up.raters,
    "drift": follow_up.drift,
    "demo": _demo,
    "cache": _cache,
    "schema": _schema,
}

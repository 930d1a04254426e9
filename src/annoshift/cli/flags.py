"""The commands and their flags. This imports nothing heavy, so `--help` is quick."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from annoshift import questions
from annoshift.core.options import Option, Switch
from annoshift.core.settings import OPTIONS
from annoshift.questions.question import Question
from annoshift.util.errors import InputError
from annoshift.util.version import VERSION


def _declared() -> dict[str, Question]:
    """The commands that each question's folder declares in its command.py."""
    folders = (file.parent.name for file in Path(questions.__file__).parent.glob("*/command.py"))
    modules = (import_module(f"annoshift.questions.{name}.command") for name in folders)
    found = (own for module in modules for own in vars(module).values() if isinstance(own, Question))
    return {own.name: own for own in sorted(found, key=lambda own: own.place)}


QUESTIONS = _declared()

_SWITCHES = ("--mlflow", *(option.flag for option in OPTIONS.values() if isinstance(option, Switch)))
_SWITCH_VALUES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            message += " (write --flag=VALUE if the value starts with a dash)"
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class _AddToList(argparse.Action):
    """A list flag that is given twice keeps both."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, ",".join(filter(None, [getattr(namespace, self.dest), values])))


class _Once(argparse.Action):
    """Of two values for one flag only one could be used, and dropping the other would go unseen."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if (earlier := getattr(namespace, self.dest)) and earlier != values:
            parser.error(f"the flag {option_string} is given twice, as {earlier!r} and {values!r}. Keep one")
        setattr(namespace, self.dest, values)


def _question_parser(question: Question) -> _Parser:
    parser = _Parser(
        prog=f"annoshift {question.name}",
        usage="\n       ".join(f"%(prog)s {form} [options]" for form in question.usage),
        description=question.description,
        epilog=f"examples:\n{question.examples}",
    )
    about = "a table (CSV, Excel, Parquet, JSON Lines, Stata, SPSS, SAS), .npy, or a manifest of images"
    if question.one_table:
        parser.add_argument("files", nargs=1, metavar="TABLE", help=question.files or about)
    else:
        about = question.files or f"{about} or their folder; A comes first"
        parser.add_argument("files", nargs="+", metavar="FILE", help=about)
    own = parser.add_argument_group(question.name)
    for flag, how in question.flags.items():
        own.add_argument(flag, **how)
    _add_options(parser, question.options)
    # The others are known, so that the function can refuse them by name.
    hidden: dict[str, Any] = {"nargs": "?", "default": argparse.SUPPRESS, "help": argparse.SUPPRESS}
    for name in OPTIONS.keys() - question.options.keys():
        parser.add_argument(OPTIONS[name].flag, dest=name, **hidden)
    if question.fail_on:
        _add_outputs(parser, "write the full report, as one offline page", question.fail_on)
    return parser


def _add_outputs(parser: _Parser, html: str, fail_on: str) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--html", metavar="PATH", help=html)
    add("--json", metavar="PATH", help="write the result as JSON; - prints it in place of the text")
    add("--mlflow", action="store_true", help="log it all to the current MLflow tracking store")
    add("--fail-on", choices=("annotation", "undecided", "any"), help=fail_on)


def _add_options(parser: _Parser, options: Mapping[str, Option[Any, Any]]) -> None:
    actions: dict[str, Any] = {"refused": _Once, "joined": _AddToList, "listed": "append", "last": "store"}
    section = cache(parser.add_argument_group)
    for name, option in options.items():
        if not option.section:
            continue
        how: dict[str, Any] = {"action": "store_true", "help": option.help}
        if not isinstance(option, Switch):
            how |= {
                "action": actions[option.repeated],
                "metavar": option.value_name,
                "type": type(option).from_flag,
            }
        elif option.default:
            how = {"action": "store_false", "help": f"don't {option.help}"}
        section(option.section).add_argument(option.flag, dest=name, default=option.default, **how)


def _demo_parser() -> _Parser:
    parser = _Parser(
        prog="annoshift demo", description="Write a small synthetic pair of tables, and diagnose them."
    )
    parser.add_argument(
        "folder", nargs="?", default="annoshift-demo", help="for the files (default: annoshift-demo)"
    )
    _add_outputs(
        parser, "where the report goes (default: report.html in the folder)", QUESTIONS["diagnose"].fail_on
    )
    return parser


def _cache_parser() -> _Parser:
    parser = _Parser(prog="annoshift cache", description="Show what the cache of images holds, or prune it.")
    parser.add_argument("--cache", dest="folder", metavar="FOLDER", help="if not the usual one")
    parser.add_argument(
        "--older-than", type=float, metavar="DAYS", help="remove what wasn't used for so long"
    )
    parser.add_argument(
        "--max-size", type=float, metavar="GB", help="remove what was used longest ago, until the rest fits"
    )
    parser.add_argument("--clear", action="store_true", help="remove everything")
    return parser


def _schema_parser() -> _Parser:
    return _Parser(prog="annoshift schema", description="Print the JSON schema of what --json writes.")


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and its options by the names of `diagnose`'s keywords."""
    parsers = {name: _question_parser(own) for name, own in QUESTIONS.items()}
    parsers |= {"demo": _demo_parser(), "cache": _cache_parser(), "schema": _schema_parser()}
    if not arguments or arguments[0] not in parsers:
        listed = "\n".join(f"  {name:<10}{parser.description}" for name, parser in parsers.items())
        top = _Parser(
            prog="annoshift",
            usage="%(prog)s COMMAND [options]",
            description=f"Tell annotation shift from case mix and measuring.\n\ncommands:\n{listed}",
            epilog="Start with `annoshift demo`, or `annoshift diagnose --help`.",
        )
        top.add_argument("--version", action="version", version=f"annoshift {VERSION}")
        top.parse_known_args(arguments[:1] or ["--help"])
        top.error(f"there is no command {arguments[0]!r}. Start with one of: {', '.join(parsers)}")
    command = arguments[0]
    options = vars(parsers[command].parse_intermixed_args(_bare_switches(arguments[1:])))
    given = {f"--{name.replace('_', '-')}" for name, value in options.items() if value}
    for flag, other in QUESTIONS[command].needs.items() if command in QUESTIONS else ():
        if flag in given and other not in given:
            raise InputError(f"{flag} only goes with {other}. Give that too, or leave it out.")
    return command, options


def _bare_switches(arguments: Sequence[str]) -> list[str]:
    """MLflow's parameters all have values, so `--paired=true` is `--paired`."""
    bare = []
    for argument in arguments:
        flag, _, value = argument.partition("=")
        on = _SWITCH_VALUES.get(value.lower()) if flag in _SWITCHES else None
        bare += [argument] if on is None else [flag] * on
    return bare

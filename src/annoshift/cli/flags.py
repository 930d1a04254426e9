"""The commands and their flags. This imports nothing heavy, so `--help` is quick."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from typing import Any, NoReturn

from annoshift.core.options import Option, Switch
from annoshift.core.questions import Question, SinceWhen, WhichRater
from annoshift.core.settings import OPTIONS
from annoshift.util.errors import InputError
from annoshift.util.version import VERSION

_EXAMPLES = """examples:
  annoshift diagnose delft.csv leiden.xlsx --label grade --group patient --html report.html
  annoshift diagnose all.csv --domain site --reference delft --label grade --cut 2
  annoshift diagnose first.csv second.csv --label grade --id slide --paired
  annoshift diagnose delft/ leiden/ --cut 2

Lists go by commas. Exit codes: 0 done, 1 --fail-on met, 2 bad input, 3 a fault in annoshift."""
_REREAD_EXAMPLES = """examples:
  annoshift reread delft.csv leiden.csv --label grade --id case --out reread.xlsx
  annoshift diagnose delft.csv leiden.csv --label grade --id case --reread reread.xlsx

Give the flags that you give to diagnose. With --reread, this draws a second batch.
With one table and --time, it draws from before and since the latest change that `annoshift drift` finds."""
_ALIGN_EXAMPLES = """example:
  annoshift align delft.csv leiden.csv --label grade --id case --reread reread.xlsx --out aligned.csv

Give the flags that you give to diagnose. No file is ever overwritten."""
_RATERS_EXAMPLES = """examples:
  annoshift raters ratings.csv --id case --rater reader --label grade --html raters.html
  annoshift raters wide.xlsx --raters ann,bob,gpt --reference ann --out labels.csv

Inputs matter only for raters who share no case with the rest."""
_DRIFT_EXAMPLES = """examples:
  annoshift drift archive.csv --time graded_on --label grade --group patient --html drift.html
  annoshift drift archive.csv --time graded_on --label grade --mlflow --fail-on annotation"""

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


def _diagnose_parser() -> _Parser:
    parser = _data_parser(
        "diagnose",
        "Say whether domains differ in grading, case mix or measuring, and by how much.",
        _EXAMPLES,
    )
    _add_diagnosis(parser)
    _add_outputs(parser)
    return parser


def _reread_parser() -> _Parser:
    parser = _data_parser(
        "reread", "Draw cases of both sites for one reader, and write a blind worksheet.", _REREAD_EXAMPLES
    )
    group = parser.add_argument_group("worksheet")
    about = "how many, of both sites together (default: %(default)s)"
    group.add_argument("--cases", type=int, default=200, metavar="N", help=about)
    group.add_argument("--show", action=_AddToList, metavar="COLS", help="columns for the grader to see")
    _add_remedy(
        group, out=".csv, .tsv, .xlsx, or .html for a page; images always get one (default: reread.csv)"
    )
    _add_diagnosis(parser)
    return parser


def _align_parser() -> _Parser:
    parser = _data_parser(
        "align", "Write a copy of B with labels on A's scale, and case-mix weights.", _ALIGN_EXAMPLES
    )
    group = parser.add_argument_group("copy")
    _add_remedy(group, out=".csv, .tsv, .xlsx or .parquet (default: aligned.csv)")
    group.add_argument("--trust-model", action="store_true", help="align on a gap that is only suggested")
    _add_diagnosis(parser)
    return parser


def _data_parser(command: str, description: str, examples: str) -> _Parser:
    parser = _Parser(
        prog=f"annoshift {command}",
        usage="%(prog)s A B [MORE ...] --label COL [options]\n"
        "       %(prog)s ALL --domain COL --label COL [options]",
        description=description,
        epilog=examples,
    )
    about = "a table (CSV, Excel, Parquet, JSON Lines, Stata, SPSS, SAS), .npy, "
    about += "or a folder or manifest of images; A comes first"
    parser.add_argument("files", nargs="+", metavar="FILE", help=about)
    return parser


def _raters_parser() -> _Parser:
    parser = _question_parser(
        WhichRater,
        "TABLE --id COL --rater COL --label COL [options]\n       %(prog)s TABLE --raters COLS [options]",
        "Say which raters grade higher, lower or more noisily than the rest.",
        _RATERS_EXAMPLES,
    )
    group = _add_outputs(
        parser,
        fail_on="exit with 1 if a rater stands out; with undecided or any, also if the data can't tell",
    )
    group.add_argument(
        "--out",
        metavar="PATH",
        help="write each case's label on a common scale: .csv, .tsv, .xlsx or .parquet",
    )
    return parser


def _drift_parser() -> _Parser:
    parser = _question_parser(
        SinceWhen,
        "TABLE --time COL --label COL [options]",
        "Say when grading changed, apart from case mix and measuring.",
        _DRIFT_EXAMPLES,
    )
    group = _add_outputs(
        parser,
        fail_on="exit with 1 if grading changed; also if the data can't tell; or also on any other change",
    )
    group.add_argument(
        "--fail-since",
        type=_day,
        metavar="DATE",
        help="for --fail-on, pass changes before this day, such as 2025-07-01",
    )
    return parser


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no day. Write it as 2025-07-01") from None


def _question_parser(question: type[Question], usage: str, description: str, examples: str) -> _Parser:
    parser = _Parser(
        prog=f"annoshift {question.command}",
        usage=f"%(prog)s {usage}",
        description=description,
        epilog=examples,
    )
    about = "CSV, Excel, Parquet, JSON Lines, Stata, SPSS, SAS, .npy, or a manifest of images"
    parser.add_argument("table", metavar="TABLE", help=about)
    _add_diagnosis(parser, taken := question.options())
    # The others are known, so that the function can refuse them by name.
    for name, option in OPTIONS.items():
        if name not in taken:
            parser.add_argument(
                option.flag, dest=name, nargs="?", default=argparse.SUPPRESS, help=argparse.SUPPRESS
            )
    return parser


def _add_diagnosis(parser: _Parser, options: Mapping[str, Option[Any, Any]] = OPTIONS) -> None:
    """A flag for each option, by default those of `Settings`."""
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


def _add_remedy(group: argparse._ArgumentGroup, *, out: str) -> None:
    group.add_argument("--out", metavar="PATH", help=out)
    group.add_argument(
        "--for", dest="target", metavar="NAME", help="of more than two domains, the one to act on"
    )


def _demo_parser() -> _Parser:
    parser = _Parser(
        prog="annoshift demo", description="Write a small synthetic pair of tables, and diagnose them."
    )
    parser.add_argument(
        "folder", nargs="?", default="annoshift-demo", help="for the files (default: annoshift-demo)"
    )
    _add_outputs(parser, html="where the report goes (default: report.html in the folder)")
    return parser


def _add_outputs(
    parser: _Parser,
    *,
    html: str = "write the full report, as one offline page",
    fail_on: str = "exit with 1 if annotation shift is detected; also if the data can't tell; or on "
    "any verdict "
    "but no_shift",
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    group.add_argument("--html", metavar="PATH", help=html)
    group.add_argument(
        "--json", metavar="PATH", help="write the result as JSON; - prints it in place of the text"
    )
    group.add_argument(
        "--mlflow", action="store_true", help="log it all to the current MLflow tracking store"
    )
    group.add_argument("--fail-on", choices=("annotation", "undecided", "any"), help=fail_on)
    return group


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


_COMMANDS = {
    "diagnose": _diagnose_parser,
    "reread": _reread_parser,
    "align": _align_parser,
    "raters": _raters_parser,
    "drift": _drift_parser,
    "demo": _demo_parser,
    "cache": _cache_parser,
    "schema": _schema_parser,
}


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and its options by the names of `diagnose`'s keywords."""
    parsers = {name: make() for name, make in _COMMANDS.items()}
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
    return arguments[0], vars(parsers[arguments[0]].parse_intermixed_args(_bare_switches(arguments[1:])))


def _bare_switches(arguments: Sequence[str]) -> list[str]:
    """MLflow's parameters all have values, so `--paired=true` is `--paired`."""
    bare = []
    for argument in arguments:
        flag, _, value = argument.partition("=")
        on = _SWITCH_VALUES.get(value.lower()) if flag in _SWITCHES else None
        bare += [argument] if on is None else [flag] * on
    return bare

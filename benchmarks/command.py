"""What the benchmarks' commands share: flags, their checks, and exit codes."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import CalledProcessError
from typing import NoReturn

from annoshift import InputError

SEED = 2026  # for published figures only: develop on others


def flags(
    name: str, about: str | None, *, runs: int | None = None, resumes: bool = False
) -> argparse.ArgumentParser:
    """With `runs`, the benchmark is made of cells, each run that many times by default.

    With `resumes`, it has cells that are run once.
    """
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=about)
    parser.add_argument("--data", type=Path, help="the real data, laid out as docs/benchmarks.md says")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out"), help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=SEED, help="default: %(default)s")
    if runs is not None:
        parser.add_argument("--runs", type=int, default=runs, help="a cell; default: %(default)s")
    if runs is not None or resumes:
        parser.add_argument("--only", default="", metavar="REGEX", help="the cells whose names match")
        parser.add_argument("--jobs", type=int, default=-1, help="processes; default: one a core")
        parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, in place of --jobs")
    return parser


def run(
    parser: argparse.ArgumentParser,
    main: Callable[[argparse.Namespace], int],
    real: Sequence[str] = ("knees",),
) -> NoReturn:
    """Exit with what `main` returns. `real` is what `--data` must hold."""
    options = parser.parse_args()
    if options.seed < 0 or getattr(options, "runs", 1) < 1 or getattr(options, "jobs", 1) == 0:
        parser.error("--runs and --jobs must be 1 or more, and --seed 0 or more")
    if options.data and (absent := [name for name in real if not (options.data / name).exists()]):
        parser.error(f"{options.data} lacks {', '.join(absent)}; docs/benchmarks.md says where to get them")
    try:
        re.compile(getattr(options, "only", ""))
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    try:
        sys.exit(main(options))
    except (InputError, CalledProcessError) as error:
        print(f"Error: {getattr(error, 'stderr', None) or error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)

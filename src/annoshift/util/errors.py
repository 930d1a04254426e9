"""The error that users are meant to read."""

from importlib.util import find_spec
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the file or argument, the cause and the fix."""


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command unless every module of an optional extra is there."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise InputError(
            f"This needs {' and '.join(missing)}, which annoshift's light install leaves out. "
            f'In a clone of annoshift, run: pip install ".[{extra}]"'
        )


def require_format(path: str | Path, version: int, newest: int) -> None:
    """Stop on a file that a later release stored."""
    if version > newest:
        raise InputError(f"{path} has format {version}, and this annoshift reads up to {newest}. Upgrade it.")

"""A result's settings, as the command or the call that repeats it."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from annoshift.core.options import Switch
from annoshift.core.rules import Rules
from annoshift.core.settings import OPTIONS
from annoshift.report.json import plain
from annoshift.util.words import short

_LABEL_NOTES = {
    "label": "The label is the column '{}'.",
    "label_b": "Outside the reference it is '{}'.",
    "positive": "Positive means {}.",
    "cut": "Positive means {} or more.",
    "cut_b": "Outside the reference, positive means {} or more.",
}


def command(settings: Mapping[str, Any], files: Sequence[str], verb: str = "diagnose") -> str:
    words = ["annoshift", verb, *(f"./{file}" if file.startswith("-") else file for file in files)]
    return f"{shlex.join(words)} {flags(settings)}".rstrip()


def flags(settings: Mapping[str, Any]) -> str:
    words = []
    for name, value in _changed(settings).items():
        option = OPTIONS.get(name)  # or else a flag of the command itself
        flag = option.flag if option else f"--{name}"
        if isinstance(option, Switch):
            words.append(flag)
            continue
        for text in option.flag_values(value) if option else [str(value)]:
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def call(settings: Mapping[str, Any], verb: str = "diagnose", data: str = "", *, many: bool = False) -> str:
    """`data` stands for the first arguments. By default those are the domains: two, or `many`."""
    changed = _changed(settings)
    keywords = [f"{name}={value!r}" for name, value in changed.items() if name != "rules"]
    if rules := changed.get("rules"):
        keywords.append(f"rules=annoshift.Rules({', '.join(f'{k}={v!r}' for k, v in rules.items())})")
    data = data or ("table" if {"domain", "at"} & set(settings) else "tables" if many else "a, b")
    return f"annoshift.{verb}({', '.join([data, *keywords])})"


def label_note(settings: Mapping[str, Any]) -> str:
    """Which label was compared, and what "positive" means, for a reader who didn't run it."""
    notes = []
    for name, wording in _LABEL_NOTES.items():
        if (value := plain(settings.get(name))) is not None:
            notes.append(
                wording.format(short(", ".join(map(str, value)) if isinstance(value, list) else value, 200))
            )
    return " ".join(notes)


def _changed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the defaults, except for the seed."""
    changed, usual = dict(plain(settings)), asdict(Rules())
    if changed.get("harmonise"):
        del changed["harmonise"]
    if rules := {name: value for name, value in changed.pop("rules", {}).items() if value != usual.get(name)}:
        changed["rules"] = rules
    return changed

"""Several labels in one run: the settings with which each is read as the only one."""

from collections.abc import Sequence
from dataclasses import replace

from annoshift.core.rules import bonferroni
from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.words import name_key, quote


def each_finding(sources: Sequence[Source], settings: Settings) -> dict[str, Settings]:
    """No finding is an input for another, and together they err as often as one label would."""
    names = settings.findings
    if len(sources) > 2:
        raise InputError(
            f"--findings compares two domains, and there are {len(sources)}. Give two, or use --label."
        )
    for source in sources:
        if source.is_folder:
            raise InputError(
                f"{source.table.origin} is a folder, with one label. Give --findings a manifest."
            )
        for name in [settings.label] if settings.label else names:
            source.column(name, "--label" if settings.label else "--findings")
    one = replace(settings, findings=None, rules=bonferroni(settings.rules, len(names)))
    if settings.label:
        return {name: replace(one, positive=[name]) for name in names}
    others = () if settings.features else names
    return {
        name: replace(one, label=name, ignore=[*settings.ignore, *(n for n in others if n != name)])
        for name in names
    }


def check_findings(settings: Settings) -> None:
    keys = list(map(name_key, settings.findings))
    if len(keys) > limits.MAX_FINDINGS:
        raise InputError(f"--findings names {len(keys)}, and the limit is {limits.MAX_FINDINGS}. Name fewer.")
    if twice := [name for name, key in zip(settings.findings, keys, strict=True) if keys.count(key) > 1]:
        raise InputError(f"--findings names {quote(twice[0])} twice. Name each once.")
    roles = (*settings.features, *settings.case_mix, *settings.ignore, settings.by, settings.label)
    if both := [name for name in roles if name and name_key(name) in keys]:
        raise InputError(f"{quote(both[0])} is among --findings, so no other flag can name it. Leave it out.")
    for_one = {
        "--score": settings.score,
        "--label-b": settings.label_b,
        "--standard": settings.standard,
        "--positive": settings.label and settings.positive,
    }
    if flag := next((flag for flag, value in for_one.items() if value), None):
        raise InputError(f"{flag} is about one label, so it can't go with --findings. Use --label.")

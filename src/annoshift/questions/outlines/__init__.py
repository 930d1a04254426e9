"""`--masks` and `--boxes`: who outlines more cases, more lesions or larger ones."""

from collections.abc import Iterable

from annoshift.core.settings import Settings
from annoshift.util.errors import InputError


def asks_for_outlines(tables: Iterable[object], settings: Settings) -> bool:
    """A flag says so, or else no label is named and a table is a tool's export with shapes in it."""
    if settings.masks or settings.boxes or settings.label or settings.findings:
        return bool(settings.masks or settings.boxes)
    from annoshift.read.annotations.readings import holds_outlines

    return any(map(holds_outlines, tables))


def refuse_outlines(command: str, tables: Iterable[object], settings: Settings) -> None:
    if asks_for_outlines(tables, settings):
        raise InputError(
            f"`annoshift {command}` takes one label for each case, and not outlines (--masks or --boxes). "
            "Compare those with `annoshift diagnose` or `annoshift raters`."
        )

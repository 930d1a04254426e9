"""Tell annotation shift from prevalence and acquisition shift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from annoshift._diagnose import diagnose
    from annoshift._remedies import align, reread
    from annoshift.domain import Domain
    from annoshift.errors import InputError
    from annoshift.result import Comparisons, Diagnosis
    from annoshift.rules import Rules

__all__ = ["Comparisons", "Diagnosis", "Domain", "InputError", "Rules", "align", "diagnose", "reread"]

# Loaded on first use, so that `annoshift --help` imports neither pandas nor scikit-learn.
_HOMES = {
    "Comparisons": "result",
    "Diagnosis": "result",
    "Domain": "domain",
    "InputError": "errors",
    "Rules": "rules",
    "align": "_remedies",
    "diagnose": "_diagnose",
    "reread": "_remedies",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'annoshift' has no attribute {name!r}")
    return getattr(import_module(f"annoshift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

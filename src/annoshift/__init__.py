"""Tell annotation shift from prevalence and acquisition shift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from annoshift._api.diagnosis import diagnose
    from annoshift._api.follow_up import Drift, Raters, drift, raters
    from annoshift._api.remedies import align, reread
    from annoshift._api.results import Comparisons, Diagnosis, Findings
    from annoshift.core.domain import Domain
    from annoshift.core.rules import Rules
    from annoshift.util.errors import InputError

__all__ = [
    "Comparisons",
    "Diagnosis",
    "Domain",
    "Drift",
    "Findings",
    "InputError",
    "Raters",
    "Rules",
    "align",
    "diagnose",
    "drift",
    "raters",
    "reread",
]

# Loaded on first use, so that `annoshift --help` imports neither pandas nor scikit-learn.
_HOMES = {
    "Comparisons": "_api.results",
    "Diagnosis": "_api.results",
    "Domain": "core.domain",
    "Drift": "_api.follow_up",
    "Findings": "_api.results",
    "InputError": "util.errors",
    "Raters": "_api.follow_up",
    "Rules": "core.rules",
    "align": "_api.remedies",
    "diagnose": "_api.diagnosis",
    "drift": "_api.follow_up",
    "raters": "_api.follow_up",
    "reread": "_api.remedies",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'annoshift' has no attribute {name!r}")
    return getattr(import_module(f"annoshift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

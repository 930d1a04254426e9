"""Tell annotation shift from prevalence and acquisition shift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from annoshift.core.domain import Domain
    from annoshift.core.rules import Rules
    from annoshift.questions.align.run import align
    from annoshift.questions.diagnose.results import Comparisons, Diagnosis, Findings
    from annoshift.questions.diagnose.run import diagnose
    from annoshift.questions.drift.run import Drift, drift
    from annoshift.questions.exchange.run import combine, summarise
    from annoshift.questions.outlines.run import Outlines
    from annoshift.questions.pool.run import Pool, pool
    from annoshift.questions.raters.run import Raters, raters
    from annoshift.questions.reread.run import reread
    from annoshift.util.errors import InputError

__all__ = [
    "Comparisons",
    "Diagnosis",
    "Domain",
    "Drift",
    "Findings",
    "InputError",
    "Outlines",
    "Pool",
    "Raters",
    "Rules",
    "align",
    "combine",
    "diagnose",
    "drift",
    "pool",
    "raters",
    "reread",
    "summarise",
]

# Loaded on first use, so that `annoshift --help` imports neither pandas nor scikit-learn.
_HOMES = {
    "Domain": "core.domain",
    "InputError": "util.errors",
    "Rules": "core.rules",
    **dict.fromkeys(("Comparisons", "Diagnosis", "Findings"), "questions.diagnose.results"),
    **dict.fromkeys(("combine", "summarise"), "questions.exchange.run"),
}  # any other is in the `run` of the question with its name


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'annoshift' has no attribute {name!r}")
    home = _HOMES.get(name, f"questions.{name.lower()}.run")
    return getattr(import_module(f"annoshift.{home}"), name)


def __dir__() -> list[str]:
    return list(__all__)

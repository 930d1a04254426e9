"""Shares of runs, with their sampling error."""

from collections.abc import Iterable
from dataclasses import dataclass

from scipy.stats import binomtest

from benchmarks.verdicts.store import Record


@dataclass(frozen=True)
class Rate:
    hits: int
    runs: int

    @classmethod
    def of(cls, records: Iterable[Record], key: str) -> "Rate":
        """Among the runs where `key` has an answer."""
        answers = [record[key] for record in records if record.get(key) is not None]
        return cls(sum(answers), len(answers))

    @property
    def value(self) -> float:
        return self.hits / self.runs

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        low, high = binomtest(self.hits, self.runs).proportion_ci(method="wilson")
        return float(low), float(high)

    def __str__(self) -> str:
        if not self.runs:
            return "–"
        low, high = self.interval
        digits = int(self.runs > 1000)
        return f"{round(100 * self.value, 1):g} ({100 * low:.{digits}f}–{100 * high:.{digits}f})"

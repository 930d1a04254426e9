"""The rates that the verdicts must reach."""

from dataclasses import dataclass

from benchmarks.verdicts.cells import Cell, thesis_scenarios
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record


@dataclass(frozen=True)
class Target:
    name: str
    goal: float
    at_most: bool
    rate: Rate
    worst: str = ""  # the cell that the rate is from, if the target covers several

    @property
    def outcome(self) -> str:
        low, high = self.rate.interval
        sign, kindest = (-1, low) if self.at_most else (1, high)
        if sign * (self.rate.value - self.goal) >= 0:
            return "met"
        return "within sampling error" if sign * (kindest - self.goal) >= 0 else "missed"


def targets(cells: list[Cell], records: dict[str, list[Record]]) -> list[Target]:
    """Each target that has a cell among these."""
    holding = [cell.name for cell in cells if cell.assumptions_hold]
    same = [cell.name for cell in cells if cell.assumptions_hold and not cell.graded_differently]

    def worst(name: str, names: list[str], key: str, goal: float, *, at_most: bool = False) -> Target | None:
        rates = {n: rate for n in names if (rate := Rate.of(records.get(n, ()), key)).runs}
        if not rates:
            return None
        cell = (max if at_most else min)(rates, key=lambda n: rates[n].value)
        return Target(name, goal, at_most, rates[cell], cell if len(names) > 1 else "")

    def overall(
        name: str, names: list[str], key: str, goal: float, *, at_most: bool = False
    ) -> Target | None:
        rate = Rate.of((record for n in names for record in records[n]), key)
        return Target(name, goal, at_most, rate) if rate.runs else None

    seven = [cell.name for cell in thesis_scenarios(5000)]
    found = (
        worst("false annotation claims, worst cell", same, "claimed", 0.05, at_most=True),
        overall("false annotation claims, overall", same, "claimed", 0.02, at_most=True),
        worst("interval holds the true gap, worst cell", holding, "covered", 0.93),
        overall("interval holds the true gap, overall", holding, "covered", 0.93),
        worst("threshold moved 0.2, 500 rows", ["thesis, 500: threshold −0.2"], "right", 0.7),
        worst("threshold moved 0.1, 5,000 rows", ["thesis, 5,000: threshold −0.1"], "right", 0.9),
        worst("the seven thesis scenarios, worst", seven, "right", 0.95),
        worst("a tenth of labels flipped, 5,000 rows", ["thesis, 5,000: a tenth flipped"], "claimed", 0.9),
    )
    return [target for target in found if target is not None]

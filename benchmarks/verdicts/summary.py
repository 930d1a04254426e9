"""The benchmark's results as Markdown tables, and as MLflow runs."""

from collections import Counter
from collections.abc import Iterable, Sequence

from annoshift import Diagnosis
from annoshift.tracking import Run
from benchmarks.verdicts.cells import Cell
from benchmarks.verdicts.needed import GAPS, LADDER, SETTINGS, Needed
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record
from benchmarks.verdicts.targets import Target

Records = dict[str, list[Record]]

RIVALS = {"reversal": "reversal", "inputs_and_shares": "inputs and shares", "conditional": "P(Y given X)"}
_RATES = ("right", "claimed", "covered", *RIVALS, "y_given_x", "both_conditionals")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)]
    return f"## {title}\n\n" + "\n".join(lines) + "\n\n" if len(lines) > 2 else ""


def targets_table(targets: list[Target]) -> str:
    rows = (
        (t.name, f"{'≤' if t.at_most else '≥'} {100 * t.goal:g}", t.rate, t.outcome, t.worst) for t in targets
    )
    return table("Targets", ("target", "goal", "measured", "outcome", "worst cell"), rows)


def verdicts_table(title: str, cells: list[Cell], records: Records) -> str:
    def row(cell: Cell) -> Sequence[object]:
        runs = records[cell.name]
        others = Counter(run["verdict"] for run in runs if not run["right"]).most_common(1)
        instead = "".join(f"`{verdict}`" for verdict, times in others if times >= len(runs) / 10)
        return cell.name, f"`{cell.verdict}`", Rate.of(runs, "right"), instead, Rate.of(runs, "covered")

    return table(title, ("cell", "truth", "right", "else mostly", "interval holds"), map(row, cells))


def claims_table(title: str, cells: list[Cell], records: Records) -> str:
    rows = ((c.name, *(Rate.of(records[c.name], key) for key in ("claimed", *RIVALS))) for c in cells)
    return table(title, ("cell", "annoshift", *RIVALS.values()), rows)


def cells_tables(cells: list[Cell], records: Records) -> str:
    holding = [cell for cell in cells if cell.assumptions_hold]
    broken = [cell for cell in cells if not cell.assumptions_hold]
    return (
        verdicts_table("Verdicts where the assumptions hold", holding, records)
        + verdicts_table("Verdicts where they don't", broken, records)
        + claims_table("False claims", [c for c in holding + broken if not c.graded_differently], records)
        + claims_table("Shifts found", [c for c in holding + broken if c.graded_differently], records)
    )


def detectshift_table(cells: list[Cell], theirs: Records, ours: Records) -> str:
    rows = (
        (
            cell.name,
            "yes" if cell.graded_differently else "no",
            Rate.of(ours[cell.name], "claimed"),
            *(
                Rate.of(theirs[f"DetectShift, {cell.name}"], key)
                for key in ("y_given_x", "both_conditionals")
            ),
        )
        for cell in cells
    )
    header = ("cell", "graded differently", "annoshift", "P(Y given X) changed", "and P(X given Y) too")
    return table("DetectShift", header, rows)


def readers_table(cells: list[tuple[Cell, Diagnosis]], records: Records) -> str:
    rows = []
    for cell, paired in cells:
        gap, pairs, runs = paired.evidence.gap, paired.evidence.paired, records[cell.name]
        assert gap and pairs and pairs.kappa
        given = Rate(sum(run["covered"] is not None for run in runs), len(runs))
        direct = f"{gap.forward:+.2f} ({gap.low:+.2f} to {gap.high:+.2f})", f"{pairs.kappa.value:.2f}"
        rows.append((cell.name, *direct, Rate.of(runs, "claimed"), given, Rate.of(runs, "covered")))
    header = ("graders", "paired gap", "kappa", "halves: shift claimed", "interval given", "it holds")
    return table("Paired against unpaired", header, rows)


def needed_table(needed: Needed) -> str:
    def rung(setting: str, gap: float) -> str:
        found = needed[setting, gap]
        return f"over {LADDER[-1]:,}" if found is None else f"{found[0]:,}"

    header = ("data", *(f"find {100 * gap:g} points" if gap else "say `no_shift`" for gap in GAPS))
    return table("Cases needed", header, ((name, *(rung(name, gap) for gap in GAPS)) for name in SETTINGS))


def child_runs(records: Records) -> list[Run]:
    """A run per cell, with each rate and the ends of its interval."""
    runs = []
    for name, own in records.items():
        metrics = {}
        for key in _RATES:
            if (rate := Rate.of(own, key)).runs:
                metrics |= dict(
                    zip((key, f"{key}_low", f"{key}_high"), (rate.value, *rate.interval), strict=True)
                )
        runs.append(Run(name, {"runs": len(own)}, metrics, {"kind": "benchmark cell"}))
    return runs

"""The benchmark's parts. Each runs what isn't stored yet, and returns its tables."""

import re
from dataclasses import dataclass, field
from functools import partial

from benchmarks.verdicts import detectshift, summary
from benchmarks.verdicts.cells import Cell, knee_conditions, real_cells, simulated_cells
from benchmarks.verdicts.needed import cases_needed
from benchmarks.verdicts.readers import reader_cells
from benchmarks.verdicts.real import KNEE_COMPONENTS, Folders, embed_knees
from benchmarks.verdicts.store import Series, Store
from benchmarks.verdicts.targets import Target, targets
from benchmarks.verdicts.trial import trial

_HALVINGS = 20


@dataclass
class Benchmark:
    store: Store
    folders: Folders | None  # None without the real data
    seed: int
    runs: int
    only: str
    records: summary.Records = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)

    def cells(self) -> str:
        cells = self._chosen(
            simulated_cells() + (real_cells(self.folders, KNEE_COMPONENTS) if self.folders else [])
        )
        self.records |= self._complete(cells, self.runs, with_rivals=True)
        self.targets = targets(cells, self.records)
        return summary.targets_table(self.targets) + summary.cells_tables(cells, self.records)

    def knees(self) -> str:
        cells = self._chosen(
            knee_conditions(self.folders, "knees, all features", None) if self.folders else []
        )
        self.records |= self._complete(cells, min(self.runs, _HALVINGS))
        return summary.verdicts_table("Knees on the whole embedding", cells, self.records)

    def readers(self) -> str:
        pairs = reader_cells(self.folders.data) if self.folders else []
        pairs = [(cell, paired) for cell, paired in pairs if self._chosen([cell])]
        self.records |= self._complete([cell for cell, _ in pairs], self._half)
        return summary.readers_table(pairs, self.records)

    def needed(self) -> str:
        return "" if self.only else summary.needed_table(cases_needed(self.store, self.seed, self._half))

    def detectshift(self) -> str:
        cells = self._chosen([cell for cell in simulated_cells() if cell.name in detectshift.CELLS])
        if not cells:
            return ""
        runs = min(self.runs, detectshift.RUNS)
        run = partial(detectshift.trial, detectshift.install(self.store.folder.parent / "detectshift-env"))
        self.records |= self.store.complete(
            Series(f"DetectShift, {cell.name}", runs, partial(run, cell, self.seed)) for cell in cells
        )
        return summary.detectshift_table(cells, self.records, self._complete(cells, runs, with_rivals=True))

    @property
    def _half(self) -> int:
        return max(self.runs // 2, 1)

    def _chosen(self, cells: list[Cell]) -> list[Cell]:
        return [cell for cell in cells if re.search(self.only, cell.name)]

    def _complete(self, cells: list[Cell], runs: int, *, with_rivals: bool = False) -> summary.Records:
        if self.folders and any(cell.data.startswith("knees") for cell in cells):
            embed_knees(self.folders)
        return self.store.complete(
            Series(cell.name, runs, partial(trial, cell, self.seed, with_rivals=with_rivals))
            for cell in cells
        )


PARTS = {
    part.__name__: part
    for part in (Benchmark.cells, Benchmark.knees, Benchmark.readers, Benchmark.needed, Benchmark.detectshift)
}

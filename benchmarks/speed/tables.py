"""The command on synthetic tables of many shapes, whose right verdict is known."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from benchmarks.speed.measure import Cost, Measured, cost

_SECONDS, _GIGABYTES, _GROWTH = 60, 2, 12
_CLASSES_GIGABYTES, _START = 0.5, 1.5
_LOWER = 0.3  # B's thresholds, in SDs of severity


@dataclass(frozen=True)
class Kind:
    """A quarter of the columns show severity, and B grades higher."""

    name: str
    verdict: str
    thresholds: tuple[float, ...] = (0.0,)
    offset: float = 0.0  # of B's last column, which then has to be found and dropped
    rows_a_patient: int = 1

    @property
    def gap(self) -> float:
        """In the mean grade. Severity is standard normal at both sites."""
        return float(np.sum(ndtr(self.thresholds) - ndtr(np.array(self.thresholds) - _LOWER)))


PLAIN = Kind("binary", "annotation")
LONG = (
    PLAIN,
    Kind("binary, with a column to correct", "recoverable_acquisition", offset=1.0),
    Kind("five grades, two rows a patient", "annotation", (-0.8, 0.0, 0.7, 1.5), rows_a_patient=2),
)


def long(seed: int) -> list[Measured]:
    found = []
    for kind in LONG:
        (tenth, _), (whole, right) = (_diagnose(kind, rows, 20, seed) for rows in (100_000, 1_000_000))
        growth = whole.seconds / tenth.seconds
        found.append(
            Measured(
                f"1,000,000 rows a side, 20 columns: {kind.name}",
                f"{_spent(whole, right)}, {growth:.1f}× the time of 100,000",
                f"{_SECONDS} s, {_GIGABYTES} GB, {_GROWTH}×",
                right and whole.seconds <= _SECONDS and whole.gigabytes <= _GIGABYTES and growth <= _GROWTH,
            )
        )
    return found


def wide(seed: int) -> list[Measured]:
    spent, right = _diagnose(PLAIN, 20_000, 2_048, seed)
    met = right and spent.seconds <= _SECONDS
    return [Measured("20,000 rows a side, 2,048 columns", _spent(spent, right), f"{_SECONDS} s", met)]


def classes(seed: int) -> list[Measured]:
    rng = np.random.default_rng(seed)
    y, centres = rng.integers(100, size=10_000), 2 * rng.normal(size=(100, 10))
    table = pd.DataFrame(rng.normal(centres[y])).add_prefix("x").assign(label=y, site=np.arange(len(y)) % 2)
    spent = _of_sites(table, "--label-kind", "classes")
    right = json.loads(spent.output)["annotation"]["status"] != "detected"
    met = right and spent.gigabytes <= _CLASSES_GIGABYTES
    return [Measured("100 classes, 5,000 rows a side", _spent(spent, right), f"{_CLASSES_GIGABYTES} GB", met)]


def pooled(seed: int) -> list[Measured]:
    """Each domain against the rest. Only the first grades differently."""
    rng, costs = np.random.default_rng(seed), []
    for domains in (50, 200):
        sites = (_table(PLAIN, 500, 8, 3 * (k == 0), rng).assign(site=k) for k in range(domains))
        costs.append(_of_sites(pd.concat(sites)))
    each = json.loads(costs[1].output)["comparisons"]
    right = [name for name, one in each.items() if one["annotation"]["status"] == "detected"] == ["0"]
    result = f"{_spent(costs[1], right)}, {costs[1].seconds / costs[0].seconds:.1f}× the time of 50"
    met = right and costs[1].seconds <= _SECONDS
    return [Measured("200 pooled domains of 500 rows", result, f"{_SECONDS} s", met)]


def small(seed: int) -> list[Measured]:
    """Nearly all of it goes into starting."""
    rng = np.random.default_rng(seed)
    table = pd.concat(_table(PLAIN, 300, 4, side, rng).assign(site=side) for side in (0, 1))
    seconds = np.median([_of_sites(table).seconds for _ in range(5)])
    return [Measured("a CSV of 300 rows a side", f"{seconds:.1f} s", f"{_START} s", bool(seconds <= _START))]


def findings(seed: int) -> list[Measured]:
    table = table_of_findings(seed)
    spent = _of_sites(table, "--findings", ",".join(table.filter(like="finding")), label=())
    each = json.loads(spent.output)["findings"]
    right = [name for name, one in each.items() if one["annotation"]["status"] == "detected"] == ["finding0"]
    return [Measured("50 findings, 5,000 rows a side, 40 columns", _spent(spent, right))]


def table_of_findings(seed: int) -> pd.DataFrame:
    """Each finding shows in a few of the columns. B calls only the first one sooner."""
    rng, site = np.random.default_rng(seed), np.arange(10_000) % 2
    inputs, slopes = rng.normal(size=(len(site), 40)), rng.normal(size=(40, 50))
    severity = rng.normal(inputs @ (slopes * (rng.random(slopes.shape) < 0.25)) / 2)
    severity[:, 0] += site
    labels = pd.DataFrame(1 * (severity > 1)).add_prefix("finding")
    return pd.DataFrame(inputs).add_prefix("x").join(labels).assign(site=site)


def texts(seed: int) -> list[Measured]:
    spent = _of_sites(table_of_texts(seed), "--text", "text")
    right = json.loads(spent.output)["annotation"]["status"] == "detected"
    return [Measured("20,000 texts of 150 words", _spent(spent, right))]


def table_of_texts(seed: int) -> pd.DataFrame:
    """Made-up words at Zipf's frequencies. Severe cases use some of them more, and B grades higher."""
    rng, site = np.random.default_rng(seed), np.arange(20_000) % 2
    words = ["".join(rng.choice(list(ascii_lowercase), size)) for size in rng.integers(2, 11, 30_000)]
    severity, shape = rng.normal(size=len(site)), (len(site), 150)
    drawn = rng.zipf(1.2, shape) % len(words)
    telling = rng.random(shape) < 0.1 * expit(2 * severity[:, None])
    drawn[telling] = rng.integers(100, 120, telling.sum())
    text = [" ".join(words[k] for k in row) for row in drawn]
    return pd.DataFrame({"text": text, "label": 1 * (severity > -_LOWER * site), "site": site})


def _of_sites(table: pd.DataFrame, *flags: str, label: tuple[str, ...] = ("--label", "label")) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := f"{folder}/sites.csv", index=False)
        return cost("diagnose", file, "--domain", "site", *label, *flags, "--json", "-")


def _spent(spent: Cost, right: bool) -> str:
    return f"{spent.seconds:.0f} s, {spent.gigabytes:.2f} GB{'' if right else ', wrong verdict'}"


def _diagnose(kind: Kind, rows: int, columns: int, seed: int) -> tuple[Cost, bool]:
    rng = np.random.default_rng([seed, rows])
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{name}.parquet")) for name in "ab"]
        for side, file in enumerate(files):
            _table(kind, rows, columns, side, rng).to_parquet(file)
        grouped = ["--group", "patient"] if kind.rows_a_patient > 1 else []
        spent = cost("diagnose", *files, "--label", "label", *grouped, "--json", "-")
    result = json.loads(spent.output)
    gap = result["annotation"]
    # A dropped column still widens the bounds, so beside one the gap need only lie within them.
    right = gap["low"] <= kind.gap <= gap["high"] if kind.offset else gap["status"] == "detected"
    return spent, result["verdict"] == kind.verdict and right


def _table(kind: Kind, rows: int, columns: int, side: int, rng: np.random.Generator) -> pd.DataFrame:
    patients = np.arange(rows) // kind.rows_a_patient
    severity = (rng.standard_normal(rows)[patients] + rng.standard_normal(rows)) / np.sqrt(2)
    values, telling = rng.standard_normal((rows, columns)), columns // 4
    values[:, :telling] += severity[:, None] * 1.5 / np.sqrt(telling)
    values[:, -1] += side * kind.offset
    table = pd.DataFrame(values, columns=[f"x{k}" for k in range(columns)], copy=False)
    table["label"] = np.searchsorted(np.array(kind.thresholds) - side * _LOWER, severity)
    if kind.rows_a_patient > 1:
        table["patient"] = patients + side * rows
    return table

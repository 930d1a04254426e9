"""One run: diagnose, draw a worksheet, fill it in from the truth, and diagnose with it."""

import zlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import annoshift
from annoshift import Diagnosis
from annoshift.core.domain import Dataset
from annoshift.remedy.apply import SecondOpinions
from benchmarks.rereads.cells import Cell
from benchmarks.verdicts.simulated import Draw
from benchmarks.verdicts.store import Record


def generator(name: str, seed: int, run: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), run])


def diagnosed(draw: Draw, run: int) -> Diagnosis:
    result = annoshift.diagnose(draw.a, draw.b, seed=run)
    assert isinstance(result, Diagnosis)
    return result


def reread(
    first: Diagnosis, second: NDArray[Any], sheets: tuple[int, ...] = (100,), filled: float = 1.0
) -> tuple[Diagnosis, float]:
    """The diagnosis with the sheets filled in, and the half-width that was forecast for the last."""
    result, paths = first, []
    with TemporaryDirectory() as folder:
        for number, cases in enumerate(sheets):
            paths.append(Path(folder, f"{number}.csv"))
            sheet = annoshift.reread(result, paths[-1], cases=cases)
            answered = np.arange(cases) < filled * cases
            sheet.table.assign(label=np.where(answered, second[sheet.table.index], np.nan)).to_csv(
                paths[-1], index=False
            )
            result = _with_sheets(first, paths)
    return result, sheet.half_width


def _with_sheets(result: Diagnosis, sheets: list[Any]) -> Diagnosis:
    """What `diagnose(..., reread=sheets)` gives, without fitting the same models again."""
    assert result.origin is not None and result.fitted is not None
    dataset = Dataset((result.fitted.a, result.fitted.b), result.scale)
    origin = replace(result.origin, settings=replace(result.origin.settings, reread=sheets))
    return SecondOpinions.read(origin, dataset).applied(result)


def trial(cell: Cell, seed: int, run: int) -> Record:
    rng = generator(cell.name, seed, run)
    draw, second = cell.draw(rng)
    before = diagnosed(draw, run)
    after, forecast = reread(before, second, cell.sheets, cell.filled)
    assert after.reread is not None and after.reread.gap is not None and draw.gap is not None
    gap, plain = after.reread.gap, _plain(draw, second, after.reread.cases, rng)
    return {
        "right_before": before.verdict == cell.verdict,
        "right": after.verdict == cell.verdict and (after.annotation.status == "detected") == (draw.gap != 0),
        "lost": draw.gap != 0 and before.annotation.status == "detected" != after.annotation.status,
        "covered": gap.low <= draw.gap <= gap.high,
        "width": gap.high - gap.low,
        "plain_covered": plain[0] <= draw.gap <= plain[1],
        "plain_width": plain[1] - plain[0],
        "forecast_width": 2 * forecast,
        "gap": draw.gap,
        "aligned": _aligned(before, draw, second),
        "aligned_after": _aligned(after, draw, second),
    }


def _plain(draw: Draw, second: NDArray[Any], cases: int, rng: np.random.Generator) -> tuple[float, float]:
    """The interval of `--paired`, Bonett and Price's, on a simple random sample of as many cases."""
    rows = rng.choice(len(second), cases, replace=False)
    table = pd.DataFrame({"a": second[rows], "b": np.asarray(draw.b.y)[rows]})
    group = None if draw.b.groups is None else "patient"
    if group:
        table[group] = np.asarray(draw.b.groups)[rows]
    result = annoshift.diagnose(table, label="a", label_b="b", paired=True, group=group)
    assert isinstance(result, Diagnosis) and result.evidence.gap is not None
    return result.evidence.gap.low, result.evidence.gap.high


def _aligned(result: Diagnosis, draw: Draw, second: NDArray[Any]) -> Record | None:
    """The gap that B's cases have before and after, against the second opinions. None if `align` refuses."""
    try:
        table = annoshift.align(result).table
    except annoshift.InputError:
        return None
    labels, raw = table["label_aligned"].to_numpy(float), np.asarray(draw.b.y, dtype=float)
    return {
        "raw": float(np.mean(raw - second)),
        "hard": float(np.mean(labels - second)),
        "soft": float(np.mean(table.get("label_probability", labels) - second)),
        "raw_error": float(np.mean(np.abs(raw - second))),
        "error": float(np.mean(np.abs(labels - second))),
    }

"""One run of one cell."""

import zlib

import numpy as np

from annoshift import Diagnosis, diagnose
from benchmarks.verdicts import rivals
from benchmarks.verdicts.cells import Cell
from benchmarks.verdicts.simulated import Draw
from benchmarks.verdicts.store import Record


def draw_of(cell: Cell, seed: int, run: int) -> Draw:
    return cell.draw(np.random.default_rng([seed, zlib.crc32(cell.name.encode()), run]))


def trial(cell: Cell, seed: int, run: int, *, with_rivals: bool = True) -> Record:
    draw = draw_of(cell, seed, run)
    result = diagnose(draw.a, draw.b, seed=run, **draw.options)
    assert isinstance(result, Diagnosis)
    low, high = result.bounds or (None, None)
    record: Record = {
        "verdict": result.verdict,
        "reason": result.reason,
        "right": result.verdict == cell.verdict,
        "claimed": result.annotation.status == "detected",
        "covered": None,
        "width": None,
    }
    if draw.gap is not None and low is not None and high is not None:
        record |= {"covered": low <= draw.gap <= high, "width": high - low}
    if with_rivals:
        record |= {
            "reversal": rivals.reversal(result),
            "inputs_and_shares": rivals.inputs_and_shares(draw, result),
            "conditional": rivals.conditional(draw, result),
        }
    return record

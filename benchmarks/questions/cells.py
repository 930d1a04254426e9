"""The conditions, and one run of each. All but the text are synthetic."""

from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from annoshift import Diagnosis, diagnose
from benchmarks.verdicts.store import Record

GAP, FINDINGS = 0.12, 14
RATER_PAIRS = list(combinations(range(8), 2))
_NOISE = 0.6  # of the marker, in SDs of severity: an AUROC of about 0.93


def _holds(result: Diagnosis, gap: float) -> bool:
    return result.bounds is not None and bool(result.bounds.low <= gap <= result.bounds.high)


def _claimed(result: Diagnosis) -> bool:
    return result.annotation.status == "detected"


def _clinic(rng: np.random.Generator, rows: int, gaps: tuple[float, float]) -> pd.DataFrame:
    """Of each sex, 40% are positive, plus that sex's gap."""
    severity, male = rng.normal(size=rows), rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "marker": rng.normal(severity, _NOISE),
            "sex": np.where(male, "M", "F"),
            "age": rng.integers(30, 90, rows),
            "y": (severity > -norm.ppf(0.4 + np.take(gaps, male * 1))) * 1,
        }
    )


def subgroups(gaps: tuple[float, float], asked: bool, seed: int, run: int) -> Record:
    """2,000 rows a domain, so about 2,000 a sex."""
    rng = np.random.default_rng([seed, run])
    flags = {"by": "sex"} if asked else {"case_mix": "age,sex"}
    result = diagnose(_clinic(rng, 2000, (0, 0)), _clinic(rng, 2000, gaps), label="y", seed=run, **flags)
    assert isinstance(result, Diagnosis)
    kinds = [one.annotation.kind for one in result.subgroups.values()]
    return {
        "both": kinds == ["higher", "lower"],
        "any": _claimed(result) or any(kinds),
        "differ": bool(result.by and result.by.apart),
        "pooled": not _claimed(result) and not result.undecided,
    }


def findings(seed: int, run: int) -> Record:
    """Correlated findings, from 5% to 40% positive, each with its marker. In every other run, B is sicker."""
    rng, names = np.random.default_rng([seed, run]), [f"finding {k}" for k in range(FINDINGS)]
    sides = []
    for mean in (0, 0.4 * (run % 2)):
        severity = 0.6 * rng.normal(mean, 1, (1000, 1)) + 0.8 * rng.normal(size=(1000, FINDINGS))
        labels = pd.DataFrame((severity > norm.isf(np.linspace(0.05, 0.4, FINDINGS))) * 1, columns=names)
        sides.append(pd.DataFrame(rng.normal(severity, _NOISE)).add_prefix("marker ").join(labels))
    result = diagnose(*sides, findings=names, seed=run)
    return {"any": any(map(_claimed, result.findings.values()))}


@cache
def _ratings(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "raters/convabuse.csv", keep_default_na=False)


def text(data: Path, encoder: str | None, seed: int, run: int) -> Record:
    """Two raters of ConvAbuse, each on half of the messages. Their shared messages give the true gap."""
    ratings, rng = _ratings(data), np.random.default_rng([seed, run])
    table = ratings.pivot_table("y", "item", "rater")
    first, second = table.columns[list(RATER_PAIRS[run % len(RATER_PAIRS)])]
    gap = float((table[second] - table[first]).mean())
    in_b = ratings["item"].map(dict(zip(table.index, rng.random(len(table)) < 0.5, strict=True)))
    a, b = ratings[~in_b & (ratings["rater"] == first)], ratings[in_b & (ratings["rater"] == second)]
    result = diagnose(a, b, label="y", text="text", encoder=encoder, seed=run)
    assert isinstance(result, Diagnosis)
    found = _claimed(result) and result.annotation.kind == ("higher" if gap > 0 else "lower")
    return {"holds": _holds(result, gap), "found": found if abs(gap) >= 0.1 else None}


def weights(weighted: bool, seed: int, run: int) -> Record:
    """B's gap lies among its women, whom its survey draws four times as often as its men."""
    rng = np.random.default_rng([seed, run])
    a, b = _clinic(rng, 2000, (0, 0)), _clinic(rng, 3200, (2 * GAP, 0))
    a, b = (table.assign(w=np.where(table["sex"] == "F", 1, 4)) for table in (a, b))
    a, b = (table[rng.random(len(table)) < 1 / table["w"]] for table in (a, b))
    flags = {"weights": "w"} if weighted else {"ignore": "w"}
    result = diagnose(a, b, label="y", seed=run, **flags)
    assert isinstance(result, Diagnosis)
    return {"holds": _holds(result, GAP)}

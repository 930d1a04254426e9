"""One diagnosis of real sites, set against the gap that is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from annoshift import Comparisons, Diagnosis, Domain, diagnose
from benchmarks.sites.pairs import Design, Pair, labels, sites_of
from benchmarks.verdicts import detectshift, rivals
from benchmarks.verdicts.simulated import Draw
from benchmarks.verdicts.store import Record

_LEAST_IN_CLASS = 10


def trial(pairs: list[Pair], design: Design, seed: int, number: int, *, in_full: bool = False) -> Record:
    """Empty where the values allow no such labels. `in_full` adds the rivals and another seed."""
    if (drawn := pairs[number].draw(design, seed)) is None:
        return {}
    draw = drawn[0]
    assert draw.gap is not None
    result = _diagnosed(draw, seed)
    record = {"pair": pairs[number].name, **judged(result, draw.gap)}
    if not in_full:
        return record
    numeric, shares = as_numbers(draw), stats.ttest_ind(draw.b.y, draw.a.y, equal_var=False)
    low, high = shares.confidence_interval()
    gap = result.evidence.gap
    return record | {
        "seed_changed": _claim(_diagnosed(draw, seed + 1)) != _claim(result),
        "shares": _interval(float(low), float(high), draw.gap),
        "no_allowance": gap and gap.model and _interval(gap.model.low, gap.model.high, draw.gap),
        "conditional": _test(rivals.conditional(numeric, result), draw.gap),
    }


def detectshift_trial(python: Path, pairs: list[Pair], design: Design, seed: int, number: int) -> Record:
    """Empty where a class is so rare that one of DetectShift's halves may lack it, which it can't handle."""
    if (drawn := pairs[number].draw(design, seed)) is None:
        return {}
    if min(np.bincount(np.asarray(side.y, int)).min() for side in (drawn[0].a, drawn[0].b)) < _LEAST_IN_CLASS:
        return {}
    answers = detectshift.answer(python, as_numbers(drawn[0]), seed)
    return {name: _test(claimed, design.gap) for name, claimed in answers.items()}


def many_trial(table: Path, gap: float, seed: int, _: int) -> Record:
    """All of a table's sites against the largest. The gap is planted in the second largest."""
    sites = sites_of(table)
    reference, odd = list(sites)[:2]
    others = np.concatenate([rows["value"] for name, rows in sites.items() if name != odd])
    sign = Pair(table, reference, odd).generator(seed).choice([-1, 1])
    if (found := labels(others, sites[odd]["value"].to_numpy(float), "binary", sign * gap)) is None:
        return {}
    cut = others[found[0] > 0].min()
    domains = {name: Domain(rows.drop(columns="value"), rows["value"] >= cut) for name, rows in sites.items()}
    domains[odd] = replace(domains[odd], y=found[1] > 0)
    result = diagnose(domains, reference=reference, seed=seed)
    assert isinstance(result, Comparisons)
    truth = float(np.mean(found[1] - found[2]))
    each = {name: judged(one, truth * (name == odd)) for name, one in result.comparisons.items()}
    return {
        "given": all(own["given"] for own in each.values()),
        "holds": all(own["holds"] for own in each.values() if own["given"]),
        "false_claim": any(own["false_claim"] for own in each.values()),
        "found": each[odd]["found"],
        "width": each[odd]["width"],
    }


def judged(result: Diagnosis, truth: float) -> Record:
    """A claim of any kind is false where the graders agree, and a gap is found only if its sign is right."""
    record = _interval(*result.bounds, truth) if result.bounds else {"holds": None, "width": None}
    allowance = (result.harmonised or result).evidence.allowance
    return record | {
        "given": result.bounds is not None,
        "false_claim": None if truth else _claim(result) is not None,
        "found": _is_right(result, truth) if truth else None,
        "tau": allowance and allowance.tau,
        "truth": truth,
        "bounds": result.bounds,
        "verdict": result.verdict,
    }


def as_numbers(draw: Draw) -> Draw:
    """For the rivals, which take neither categories nor gaps."""
    table = pd.get_dummies(pd.concat([draw.a.X, draw.b.X]), drop_first=True, dtype=float)
    table = table.fillna(table.median()).loc[:, table.std() > 0]
    x = ((table - table.mean()) / table.std()).to_numpy()
    return replace(draw, a=replace(draw.a, X=x[: len(draw.a.X)]), b=replace(draw.b, X=x[len(draw.a.X) :]))


def _diagnosed(draw: Draw, seed: int) -> Diagnosis:
    result = diagnose(draw.a, draw.b, seed=seed, **draw.options)
    assert isinstance(result, Diagnosis)
    return result


def _claim(result: Diagnosis) -> str | None:
    return result.annotation.kind if result.annotation.status == "detected" else None


def _is_right(result: Diagnosis, truth: float) -> bool:
    return _claim(result) == (None if not truth else "higher" if truth > 0 else "lower")


def _interval(low: float, high: float, truth: float) -> Record:
    return {
        "holds": low <= truth <= high,
        "width": high - low,
        "false_claim": None if truth else low > 0 or high < 0,
        "found": (low > 0 if truth > 0 else high < 0) if truth else None,
    }


def _test(claimed: bool, truth: float) -> Record:
    return {"false_claim": None if truth else claimed, "found": claimed if truth else None}

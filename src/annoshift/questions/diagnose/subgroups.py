"""One comparison, and the same within subgroups: those that were asked for, or any that hide a gap."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Sample
from annoshift.core.result import Result, Subgroups
from annoshift.core.rules import bonferroni
from annoshift.engine.evidence.gather import gather
from annoshift.engine.evidence.subgroups import most_apart
from annoshift.engine.fitter import Task
from annoshift.engine.models.stack import take
from annoshift.engine.verdict.conclude import reconsider
from annoshift.questions.diagnose.pair import compare
from annoshift.read.infer.subgroups import of_numbers
from annoshift.util.parallel import one_thread
from annoshift.util.progress import Counted
from annoshift.util.words import listing, natural, quote

_FEWEST = 5  # rows of a subgroup in each domain, under which it isn't compared at all
_MOST_CHECKED, _ROWS_CHECKED = 6, 100  # a case-mix column's commonest values, and their fewest rows a side


def compare_with_subgroups(a: Sample, b: Sample, task: Task) -> Result:
    result, column = compare(a, b, task), task.settings.by
    if column is not None:
        return _with(result, *_within(a, b, column, task))
    advises_pooling = result.annotation.status != "detected" and not result.undecided
    # Opposite gaps also loosen the labels' bond with severity, which would pass for noise.
    seems_noisier = result.annotation.kind == "noisier" or result.reason == "labels_or_inputs_noisier"
    if (advises_pooling or seems_noisier) and (hiding := _hiding_a_gap(result, task)):
        divided = zip((a, b), _values(a, b, hiding), strict=True)
        a, b = (replace(sample, subgroups=own) for sample, own in divided)
        found, _ = _within(a, b, hiding, task)
        if found.apart and found.detected:
            return _with(result, replace(found, asked=False), [])
    return result


def _with(result: Result, found: Subgroups, notes: list[str]) -> Result:
    if found.apart and found.detected:
        result = reconsider(result, lambda evidence: replace(evidence, in_subgroups=True))
    repeated = result.harmonised and replace(result.harmonised, by=found)
    return replace(result, by=found, harmonised=repeated, warnings=(*result.warnings, *notes))


def _within(a: Sample, b: Sample, column: str, task: Task) -> tuple[Subgroups, list[str]]:
    assert a.subgroups is not None and b.subgroups is not None
    names = sorted({*a.subgroups, *b.subgroups} - {None}, key=natural)
    rows = {name: [np.flatnonzero(sample.subgroups == name) for sample in (a, b)] for name in names}
    if task.settings.paired:  # a case is where B's row says, whatever A's does
        assert a.ids is not None and b.ids is not None
        for own in rows.values():
            own[0] = np.flatnonzero(pd.Index(a.ids).isin(b.ids[own[1]]))
    usable = [name for name in names if min(map(len, rows[name])) >= _FEWEST]
    settings = replace(task.settings, rules=bonferroni(task.settings.rules, len(usable)), progress=None)
    each = {}
    for done, name in enumerate(usable):
        task.settings.progress(Counted("Comparing within the subgroups", done, len(usable)))
        found = compare(take(a, rows[name][0]), take(b, rows[name][1]), replace(task, settings=settings))
        each[name] = replace(found, fitted=None)  # the remedies act on the whole
    final = {name: (one.harmonised or one).evidence for name, one in each.items()}
    small = listing(name for name in names if name not in usable)
    note = f"No gap is given for {small} of {quote(column)}: {a.name} or {b.name} has under {_FEWEST} rows."
    return Subgroups(column, each, most_apart(final, task.settings.rules)), [note] * bool(small)


def _values(a: Sample, b: Sample, column: str) -> list[NDArray[Any]]:
    """An input column's subgroups in each domain. Rare values are in none."""
    assert a.X is not None and b.X is not None
    cells = pd.concat([a.X[column], b.X[column]], ignore_index=True)
    names = pd.Series(of_numbers(cells.to_numpy(float)) if cells.dtype.kind == "f" else cells, dtype=object)
    common = names.isin(names.value_counts().sort_index().nlargest(_MOST_CHECKED).index)
    return np.split(np.where(common, names.to_numpy(), np.array(None)), [len(a.y)])


def _hiding_a_gap(result: Result, task: Task) -> str | None:
    """The first case-mix column within whose values the gaps differ, by the models already fitted."""
    fitted = (result.harmonised or result).fitted
    if fitted is None:
        return None
    held_out = replace(fitted.held_out, domain=None, linear_domain=None)
    rules = bonferroni(task.settings.rules, len(task.case_mix))

    def common(names: NDArray[Any]) -> Iterator[tuple[str, Ints]]:
        for name in sorted(set(names) - {None}):
            rows = np.flatnonzero(names == name)
            if np.bincount(held_out.in_b[rows], minlength=2).min() >= _ROWS_CHECKED:
                yield name, rows

    for column in task.case_mix:
        task.settings.progress(f"Checking for opposite gaps within {quote(column)}")
        names = np.concatenate(_values(fitted.a, fitted.b, column))[fitted.order]
        if held_out.pairs is not None:
            names[held_out.pairs[0]] = names[held_out.pairs[1]]
        subsets = dict(common(names))
        own = bonferroni(rules, len(subsets))
        with one_thread():
            each = {
                name: gather(held_out.take(rows), own, task.settings.declared).evidence
                for name, rows in subsets.items()
            }
        if most_apart(each, rules):
            return column
    return None

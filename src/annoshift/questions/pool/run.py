"""`annoshift.pool`, and its result."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.result import Origin
from annoshift.inputs.load import load
from annoshift.questions.align.run import copy_path
from annoshift.questions.diagnose.second_opinions import SecondOpinions
from annoshift.questions.keywords import taking
from annoshift.questions.one_table import about
from annoshift.questions.outlines import refuse_outlines
from annoshift.questions.pool.cases import inputs_of, names_of
from annoshift.questions.pool.command import HowToTrain
from annoshift.questions.pool.compare import compare
from annoshift.questions.pool.handover import Handover
from annoshift.questions.pool.recipes import Known, Recipes
from annoshift.questions.pool.records import Comparison
from annoshift.questions.pool.report import PoolReport
from annoshift.questions.pool.sites import gather_sites
from annoshift.questions.reread.source_table import reopen
from annoshift.report import spreadsheets
from annoshift.report.views import Views
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread
from annoshift.util.words import listing


@dataclass(frozen=True)
class Pool(Views, Comparison):
    """How to train on both sites. `pool` returns it, and printing it gives the answer.

    Attributes
    ----------
    best : str
        The recipe to use: "a_only", "pooled", "site_term", "weighted" or "aligned".
    recipes : mapping
        Each recipe's `loss`, its `difference` from A alone, its `auroc` and its calibration, with intervals.
    tied : tuple
        The other recipes that can't be told from the best.
    effect : str
        Whether B "helps" or "harms", or its effect is "negligible" or "undecided".
    worth : Worth or None
        How many more `cases` of A would do as much as B, from `low` to `high`. None is "can't tell".
    table : DataFrame
        Both sites, with the columns that the best recipe needs. `out` writes it.
    code : str
        The lines of scikit-learn that train the best recipe from that file.
    warnings, guesses : tuple
        What to check in the data, and what reading it assumed.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> result = annoshift.pool(tables(), label="grade", id="knee", group="patient")
    >>> result.recipes["pooled"].difference.low > 0, "pooled" in result.tied
    (True, False)
    >>> result.table.groupby("site").size().to_dict()
    {'North': 3000, 'South': 3000}
    """

    _handover: Handover = field(kw_only=True, repr=False, compare=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._handover.table()

    @property
    def code(self) -> str:
        return self._handover.scikit_learn()

    def _report(self) -> PoolReport:
        return PoolReport(self, self._handover)


@taking(HowToTrain.options())
def pool(a: Any, b: Any = None, *, out: str | PathLike[str] | None = None, **keywords: Any) -> Pool:
    """Say how to train on both sites, by trying five recipes on A's held-out patients.

    The recipes are A alone, both as they are, both with a term for the site, B weighted, and B aligned. Each
    trains a linear head. Each keyword is also a flag of `annoshift pool`.

    Parameters
    ----------
    a, b : DataFrame, path or Domain
        As for `diagnose`. The model must predict the labels of `a`, or of `reference`.
    out : path, optional
        Where to write the table to train on; it ends in .csv, .tsv, .xlsx or .parquet, and must be new.
    {options}

    Returns
    -------
    Pool

    Raises
    ------
    InputError
        Where the input can't be read or could mean two things, or A has too few patients to test on.

    Examples
    --------
    Two synthetic clinics that grade one boundary differently:

    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> north, south = tables().values()
    >>> result = annoshift.pool(north[:200], south, label="grade", id="knee", group="patient")
    >>> result.best, result.effect
    ('site_term', 'undecided')
    """
    asked = HowToTrain.of(keywords)
    settings, path = asked.settings, None if out is None else copy_path(out)
    given = Origin(a, b, settings, many=False)
    refuse_outlines("pool", given.items, settings)
    dataset = load(a, b, settings)
    origin = replace(given, many=len(dataset.samples) > 2)
    if origin.pooled:
        raise InputError(
            "Of more than two domains, `annoshift pool` needs the one whose labels the model must predict. "
            f"Give --reference one of {listing((sample.name for sample in dataset.samples), 20)}."
        )
    opinions, tables = SecondOpinions.read(origin, dataset), reopen(origin, dataset.samples)
    inputs = inputs_of(tables)
    known = Known(settings.rules, settings.declared, opinions.ledger, settings.same_reader)
    with one_thread():
        sites = gather_sites(dataset, inputs, settings)
        found = replace(
            compare(sites, known, settings), **about(asked, [*dataset.notes, *opinions.notes, *sites.notes])
        )
    learnt = Recipes(sites, known, np.ones(len(sites.y), dtype=bool))
    result = Pool(**vars(found), _handover=Handover(found.best, learnt, names_of(tables), inputs, path))
    if path:
        settings.progress("Writing the table")
        spreadsheets.write(path, result.table)
    return result

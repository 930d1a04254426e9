"""The design of a reader study: who read which case, and the sums over it that the estimates share."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from annoshift.core.arrays import Bools, Floats, Ints

_DENSE = 0.04  # a matrix that is fuller than this multiplies faster as an array
_CELLS = 2**22  # held as an array at a time


def gram(a: Any, b: Any) -> Floats:
    """`a.T @ b` for two sparse matrices, as an array."""
    if a.nnz < _DENSE * a.shape[0] * a.shape[1]:
        return np.asarray((a.T @ b).toarray())
    step = max(_CELLS // a.shape[1], 1)
    blocks = (a[k : k + step].toarray().T @ b[k : k + step].toarray() for k in range(0, a.shape[0], step))
    return np.asarray(sum(blocks))


class Design:
    """Some ratings as readings: one for each pair of a case and a rater, in the order of the cases.

    Cases and raters are numbered anew from 0. `members` has each rater's original code.
    """

    def __init__(self, case: Ints, rater: Ints, patient: Ints) -> None:
        self.members, rater = np.unique(rater, return_inverse=True)
        cases, case = np.unique(case, return_inverse=True)
        self.raters, self.cases = len(self.members), len(cases)
        readings, self._reading = np.unique(case * self.raters + rater, return_inverse=True)
        self.case, self.rater = np.divmod(readings, self.raters)
        self.readers: Ints = np.bincount(self.case)  # of each case
        self._count(np.ones(len(readings), bool), 1)
        patients = np.unique(patient[cases], return_inverse=True)[1]
        self._patients = csr_array((np.ones(self.cases), (patients, np.arange(self.cases))))

    def against(self, counted: Bools | None = None, least: int = 1) -> "Design":
        """A view in which only `counted` readings are a co-rater's, and it takes `least` to share a case."""
        view = copy(self)
        vars(view).pop("freedom", None)
        view._count(self.counted if counted is None else counted, least)
        return view

    def _count(self, counted: Bools, least: int) -> None:
        self.counted = counted
        self.co_readers: Floats = self.case_sum(counted)[self.case] - counted
        self.shared: Bools = self.co_readers >= least
        self.shared_cases: Ints = np.bincount(self.rater[self.shared], minlength=self.raters)

    def readings(self, ratings: Floats | Bools) -> Floats:
        """A value for each reading. A rater who read a case twice gets the mean."""
        return np.asarray(np.bincount(self._reading, ratings) / np.bincount(self._reading))

    def by_case(self, values: Floats | Bools) -> Any:
        """A sparse matrix with a row for each case, and a column for each rater."""
        return csr_array((values, self.rater, np.r_[0, self.readers.cumsum()]), (self.cases, self.raters))

    def by_patient(self, matrix: Any) -> Any:
        """A matrix's rows for the cases, summed for each patient."""
        return self._patients @ matrix

    def case_sum(self, values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.case, values), dtype=float)

    def rater_sum(self, values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.rater, values), dtype=float)

    def rater_mean(self, values: Floats | Bools) -> Floats:
        """Over each rater's shared cases."""
        return self.rater_sum(values * self.shared) / np.maximum(self.shared_cases, 1)

    def within(self, values: Floats) -> Floats:
        """Each reading less the mean of its case."""
        return values - (self.case_sum(values) / self.readers)[self.case]

    def others(self, values: Floats | Bools) -> Floats:
        """For each reading, the mean of the case's other readings."""
        values = values * self.counted
        return np.asarray((self.case_sum(values)[self.case] - values) / np.maximum(self.co_readers, 1))

    def pairs(self, values: Floats) -> Floats:
        """For each reading, the mean product of two of the case's other readings."""
        squares = self.co_readers * self.others(values) ** 2 - self.others(values**2)
        return np.asarray(squares / np.maximum(self.co_readers - 1, 1))

    def unusual(self, values: Floats) -> Floats:
        """How far co-raters' mean on each rater's cases lies from their mean on all of their own."""
        usual = self.rater_sum(values) / np.bincount(self.rater)
        return self.rater_mean(self.others(values - usual[self.rater]))

    @cached_property
    def shares(self) -> Any:
        """Each rater's share of each case's readings."""
        return self.by_case(1 / self.readers[self.case])

    @cached_property
    def freedom(self) -> Floats:
        """Each rater's patients among their shared cases, less one."""
        patients = (self.by_patient(self.by_case(self.shared.astype(float))) > 0).sum(axis=0)
        return np.asarray(np.maximum(patients - 1.0, 1.0))

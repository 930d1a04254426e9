"""One domain's data: as a user gives it, and as the method takes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annoshift.core.arrays import Floats, Ints
from annoshift.core.scale import Scale
from annoshift.util.progress import Progress, silent

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Domain:
    """One domain's cases as arrays, a row each, for `diagnose`.

    Parameters
    ----------
    X : 2-D array, DataFrame or None
        The inputs. None will do with scores, or with paired labels.
    y : array
        The labels.
    groups : array, optional
        Each row's patient. An equal value in two domains keeps those rows in one fold.
    scores : array, optional
        Your own model's held-out output, higher for more severe cases.
    ids : array, optional
        Each case's name, by which `paired=True` matches cases.
    name : str, optional
        What reports call the domain.

    Examples
    --------
    The same inputs at two sites, of which the second calls a case positive sooner:

    >>> import numpy as np
    >>> import annoshift
    >>> rng = np.random.default_rng(0)
    >>> severity = rng.normal(size=(2, 1000))
    >>> X = rng.normal(severity, 0.5)
    >>> a, b = annoshift.Domain(X[0], severity[0] > 0), annoshift.Domain(X[1], severity[1] > -0.5)
    >>> annoshift.diagnose(a, b).annotation.kind
    'higher'
    """

    X: Any
    y: ArrayLike
    _: KW_ONLY
    groups: ArrayLike | None = None
    scores: ArrayLike | None = None
    ids: ArrayLike | None = None
    name: str | None = None


class Transform(Protocol):
    """A change to a picture, grey or RGB, that keeps its shape. Equal keys must mean equal changes."""

    @property
    def key(self) -> str: ...

    def __call__(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]: ...


class Pictures(Protocol):
    """A domain's images, row for row. They stay on disk until asked for."""

    @property
    def paths(self) -> Sequence[str]: ...

    @property
    def keys(self) -> Sequence[str]:
        """As if drawn at random, but equal for equal pictures."""
        ...

    @property
    def slices(self) -> float:
        """How many are embedded for a row, on average: 1 unless there are volumes."""
        ...

    def remembered(self, key: str, work: Callable[[], bytes]) -> bytes:
        """What `work` gives, or gave in an earlier run with this key and the same pictures in this order."""
        ...

    def take(self, rows: Ints) -> Pictures: ...

    def followed_by(self, others: Sequence[Pictures]) -> Pictures: ...

    def pixels(self, rows: Ints) -> NDArray[np.uint8]:
        """Those rows as the encoder sees them: (rows, height, width), and 3 for colour.

        Of a volume, this is the middle slice.
        """
        ...

    def embedded(self, transform: Transform | None = None, progress: Progress = silent) -> pd.DataFrame:
        """Each picture's embedding after the transform, with the columns that `Sample.X` has for it."""
        ...


@dataclass(frozen=True, eq=False)
class Sample:
    """One domain, checked. Every row has a label.

    X: the same uniquely named columns in every domain, each float (NaN if missing, never infinite) or of
       dtype category (string categories, the same in every domain). None if there are no inputs.
    y: each label's number, as in `Scale.values`.
    groups: patients as strings, comparable across domains; None if every row stands alone.
    scores: finite.
    ids: strings, unique within the domain.
    pictures: the images that X embeds. X may have other columns too, such as those of the case mix.
    copies: strings, comparable across domains, that are equal for copies of one picture.
    weights: a survey's, above 0.
    texts: strings. After `features` has embedded them, X has their numbers too.
    subgroups: strings, comparable across domains; None for a row in no subgroup.
    blanks: for each row, how many cases like it were left without a label, beyond a random rest.
    """

    name: str
    X: pd.DataFrame | None
    y: Floats
    groups: NDArray[Any] | None = None
    scores: Floats | None = None
    ids: NDArray[Any] | None = None
    pictures: Pictures | None = None
    copies: NDArray[Any] | None = None
    weights: Floats | None = None
    texts: NDArray[Any] | None = None
    subgroups: NDArray[Any] | None = None
    blanks: Floats | None = None


@dataclass(frozen=True)
class Guess:
    """Something that reading assumed, because the file didn't say."""

    assumed: str
    column: str | None = None  # None if it is about a whole file
    flag: str | None = None  # what overrides it; None if only editing the file does


Notes = list[str | Guess]  # what reading has to tell: warnings, and guesses


@dataclass(frozen=True, eq=False)
class Blanks:
    """What it takes to tell whether the rows that have no label are a random rest."""

    cases: Dataset  # the domains with those rows among them, whose label is NaN
    per_row: Sequence[Floats]  # in each domain, the blanks that go to each labelled row


@dataclass(frozen=True, eq=False)
class Dataset:
    """Everything that reading produced: two or more domains on one label scale."""

    samples: tuple[Sample, ...]
    scale: Scale
    case_mix: tuple[str, ...] = ()
    notes: tuple[str | Guess, ...] = ()
    blanks: Blanks | None = None  # until `features` has turned them into `Sample.blanks`

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(note for note in self.notes if isinstance(note, str))

    @property
    def guesses(self) -> tuple[Guess, ...]:
        return tuple(note for note in self.notes if isinstance(note, Guess))

"""The evidence, as plain records. Every difference is B minus A."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Direction = Literal["higher", "lower"]
Side = Literal["a", "b"]


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Inputs:
    """The thesis's first diagnostic: can a classifier tell the domains apart?"""

    accuracy: Estimate  # balanced over the two sides
    auroc: Estimate
    excess: Estimate | None  # nats that X adds to the severity score; None without a usable score
    unexplained: bool  # the inputs differ in a way that severity doesn't explain
    linear_accuracy: Estimate | None = None  # the thesis's classifier, which is blind to a change of spread
    equivalent: bool = False  # they are shown to differ little beyond severity, which takes enough cases


@dataclass(frozen=True)
class Labels:
    """The thesis's second diagnostic: how often is each label given?"""

    a: dict[str, Estimate]  # the share of each level; empty for a continuous label
    b: dict[str, Estimate]
    mean_a: Estimate | None  # the positive rate or mean label; None for unordered classes
    mean_b: Estimate | None
    difference: Estimate | None
    differ: bool  # the mean, or any share, differs


@dataclass(frozen=True)
class Performance:
    """One domain's model on one domain's labels. A measure that doesn't apply is None."""

    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    auroc: Estimate | None  # binary; otherwise the mean over boundaries, or over classes against the rest
    agreement: Estimate | None  # quadratic-weighted kappa for grades, Lin's concordance if continuous
    net_direction: Estimate | None  # P(prediction > label) − P(prediction < label)
    relative_net_direction: Estimate | None  # minus the same model's at home; None within a domain


@dataclass(frozen=True)
class Transfer:
    """The thesis's third diagnostic. A direction is None where that domain has no model."""

    a_to_a: Performance | None
    a_to_b: Performance | None
    b_to_b: Performance | None
    b_to_a: Performance | None
    reverses: bool | None  # the thesis's reading: both relative net directions differ from 0, oppositely
    threshold: float | None  # the probability from which a binary prediction is positive


@dataclass(frozen=True)
class Allowance:
    """How far the sites may differ in what nobody recorded, in SDs of what the inputs leave of the label."""

    tau: float  # the inputs' typical shift apart from severity, in SDs
    size: float  # what the bounds allow for: tau, and a least amount for sites that differ at all
    blind: bool = False  # the score can't be relied on, so the bounds span all of the labels' difference
    scatter: float = 0.0  # among many sites, in the gap's unit, if that widened these bounds
    offset: float | None = None  # by how many SDs the scanners may move a score of images that ignores them

    @property
    def needed(self) -> bool:
        """Whether the sites are shown to differ in more than severity."""
        return self.size > 0 or self.scatter > 0


@dataclass(frozen=True)
class Modelled:
    """What a model's gap was bounded from."""

    low: float  # allowing for sampling error and severity alone
    high: float
    error: float  # the forward end's standard error
    z: float  # standard errors to a bound
    possible: tuple[float, float]  # what the label's range allows


@dataclass(frozen=True)
class Gap:
    """B's mean label minus the mean that A's graders would give to B's cases."""

    forward: float  # exact if cases were selected on the inputs
    reverse: float  # exact if cases were selected on the label; equal to `forward` for paired cases
    low: float  # the bounds
    high: float
    found: Direction | None
    tolerance: float  # the largest gap that doesn't matter
    shares: Literal["agree", "same", "other"] = "agree"  # how the raw label difference relates to the gap
    withheld: bool = False  # the ends are clear of zero, but the bounds reach it to allow for a rival reading
    model: Modelled | None = None  # None for a gap that was measured directly

    @property
    def narrow(self) -> bool:
        """Whether any gap that matters is ruled out."""
        return max(-self.low, self.high) <= self.tolerance


@dataclass(frozen=True)
class Scatter:
    """How many sites' gaps scatter beyond chance."""

    sd: float  # of a gap between sites that grade alike, in the gap's unit; 0 if chance explains the scatter
    points: Mapping[str, tuple[float, float]]  # each site's forward end, and its standard error
    part: str | None = None  # the class that this is for, if they are unordered


@dataclass(frozen=True)
class Part:
    """The gap, as a rate, at one boundary between grades or for one class."""

    name: str  # "1|2" for a boundary, or the class
    levels: tuple[str, ...]  # the grades on either side of the boundary, or the one class
    gap: Gap | None  # None where the label is too rare to estimate it


def clearest(parts: tuple[Part, ...]) -> Gap | None:
    """The part's gap that says most: one that is found, else one withheld, else the widest."""

    def strength(gap: Gap) -> tuple[bool, bool, float]:
        if gap.found is None:
            return False, gap.withheld, round(max(-gap.low, gap.high), 9)
        return True, False, round(min(abs(gap.low), abs(gap.high)), 9)

    return max((part.gap for part in parts if part.gap is not None), key=strength, default=None)


@dataclass(frozen=True)
class Bin:
    """The cases of one domain in one band of severity."""

    severity: float  # the band's middle, as a percentile (0 to 100) of both domains' scores
    rows: int
    label: Estimate  # their positive rate or mean label


@dataclass(frozen=True)
class Severity:
    """How the severity score is distributed in B against A, and how well labels follow it."""

    auroc: float  # how well the score ranks A's labels
    mean_shift: Estimate  # in SDs of the score
    log_spread: Estimate  # log of the ratio of SDs
    slope_ratio: Estimate | None  # B's label-on-score slope over A's
    mean_moved: bool
    spread_moved: bool
    apart: bool  # the domains cover such different ranges that comparing like cases is extrapolation
    alike: bool  # shown to be distributed alike, which is more than not shown to differ
    noisier: Side | None  # the domain whose labels follow the score less well
    inverted: bool  # B's labels run against the score
    erasing_offset: float | None = None  # the scanner offset, in SDs of the score, that would erase a gap
    curve_a: tuple[Bin, ...] = ()  # empty for unordered classes; no band is small enough to show one case
    curve_b: tuple[Bin, ...] = ()


@dataclass(frozen=True)
class Paired:
    """Both sides' labels for the same cases."""

    cases: int
    kappa: Estimate | None  # quadratic weights where labels are ordered, else unweighted
    confusion: tuple[tuple[int, ...], ...]  # rows: A's level; columns: B's. Empty if continuous
    opposed: bool = False  # the sides order the labels, or two classes, the opposite way round


@dataclass(frozen=True)
class Evidence:
    """All that the verdict rests on. What the data couldn't give is None."""

    labels: Labels
    inputs: Inputs | None = None
    transfer: Transfer | None = None
    severity: Severity | None = None
    gap: Gap | None = None  # for unordered classes, that of the class with the clearest gap
    parts: tuple[Part, ...] = ()
    exchanged: tuple[tuple[str, str], ...] = ()  # (A's class, what B calls those cases)
    paired: Paired | None = None
    lacking: Literal["few_rows", "weak_model"] | None = None
    allowance: Allowance | None = None  # None unless a model gave the gap
    same_instruments: bool = False  # the user vouches for the measuring
    in_subgroups: bool = False  # grading is shown to differ within a subgroup, and otherwise than in another

    @property
    def unexplained(self) -> bool:
        """The inputs differ beyond severity, and the instruments may be why."""
        return self.inputs is not None and self.inputs.unexplained and not self.same_instruments

"""The thesis's synthetic generator (its section 6)."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """How one domain is drawn. The defaults are the reference domain, A."""

    mean: float = 0.0  # of the true severity
    sd: float = 1.0
    threshold: float = 0.0  # the severity from which a case is labelled positive
    noise: float = 0.5  # SD of the relevant feature around the severity
    offset: float = 0.0  # added to the relevant feature
    nuisance_mean: float = 0.0
    leak: bool = False  # the nuisance feature is the label plus noise of SD 0.5


REFERENCE = Scenario()
THESIS_SCENARIOS = {
    "no_shift": REFERENCE,
    "annotation": Scenario(threshold=-0.7),
    "prevalence": Scenario(mean=0.7),
    "prevalence_and_annotation": Scenario(mean=0.7, threshold=-0.7),
    "nuisance": Scenario(nuisance_mean=2.0),
    "leak": Scenario(leak=True),
    "relevant_offset": Scenario(offset=-1.0),
}


def draw(scenario: Scenario, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """One domain, with the columns `relevant`, `nuisance` and `label`."""
    severity = rng.normal(scenario.mean, scenario.sd, rows)
    label = (severity >= scenario.threshold).astype(int)
    relevant = severity + rng.normal(scenario.offset, scenario.noise, rows)
    nuisance = rng.normal(label, 0.5) if scenario.leak else rng.normal(scenario.nuisance_mean, 1.0, rows)
    return pd.DataFrame({"relevant": relevant, "nuisance": nuisance, "label": label})


def true_gap(b: Scenario, a: Scenario = REFERENCE) -> float:
    """B's positive rate minus the rate that A's threshold would give to B's cases."""
    severity = NormalDist(b.mean, b.sd)
    return severity.cdf(a.threshold) - severity.cdf(b.threshold)

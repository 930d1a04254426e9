"""Among many pooled domains, each is set against a sample of the rest."""

import numpy as np
import pandas as pd
import pytest

from annoshift import diagnose
from annoshift.questions.diagnose.rest import NOTE, Rest
from annoshift.synthetic import REFERENCE, Scenario, draw
from tests.helpers import load


@pytest.fixture
def sites(rng):
    """Thirty sites of 200 rows, two rows a patient. The first calls more cases positive."""
    scenarios = [Scenario(threshold=-1.0), *[REFERENCE] * 29]
    table = pd.concat(draw(scenario, 200, rng).assign(site=k) for k, scenario in enumerate(scenarios))
    return table.assign(patient=np.arange(len(table)) // 2)


def test_the_sample_holds_whole_patients_of_the_other_domains_only(sites):
    samples = load(sites, domain="site", label="label", group="patient").samples
    rest = Rest(samples, 0)
    drawn = [rest.without(k) for k in (0, 29)]
    for own, sample in zip((samples[0], samples[29]), drawn, strict=True):
        assert len(sample.y) == 5000
        assert not set(own.groups) & set(sample.groups)
        assert (pd.Series(sample.groups).value_counts() == 1).sum() <= 2  # one cut at each end
    assert len(Rest(samples[:5], 0).without(0).y) == 800


def test_the_odd_site_is_found_whatever_the_row_order(sites):
    result, shuffled = (
        diagnose(table, domain="site", label="label", ignore="patient")
        for table in (sites, sites.sample(frac=1, random_state=0))
    )
    assert [name for name, one in result.comparisons.items() if one.annotation.status == "detected"] == ["0"]
    assert result.comparisons["0"].bounds.low < 0.341 < result.comparisons["0"].bounds.high  # Φ(0) − Φ(−1)
    assert NOTE in result.warnings
    assert [one.bounds for one in shuffled.comparisons.values()] == [
        pytest.approx(one.bounds) for one in result.comparisons.values()
    ]


def test_continuous_pairs_that_never_differ_still_get_an_interval(rng):
    table = pd.DataFrame({"case": range(100), "size": rng.normal(size=100)})
    low, high = diagnose(table, table, label="size", id="case", paired=True).bounds
    # Bonett and Price: two imagined cases, one SD up and one down, among 102.
    assert high == -low == pytest.approx(1.96 * 2**0.5 * table["size"].std(ddof=0) / 102, rel=0.15)

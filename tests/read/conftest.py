import numpy as np
import pandas as pd
import pytest

from annoshift.read.load import load


def _clinic(seed, rows=150):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(40, 80, rows),
            "density": rng.normal(1.01, 0.02, rows).round(3),  # 1,001 mustn't become a thousand and one
            "tilt": rng.normal(0, 2, rows).round(2),
            "größe": rng.normal(1.7, 0.1, rows).round(2),
            "town": rng.choice(["Zürich", "Genève", "Long Beach"], rows),
            "grade": rng.integers(0, 5, rows),
        }
    )
    table.loc[::11, "tilt"] = np.nan
    return table


@pytest.fixture
def a():
    return _clinic(0)


@pytest.fixture
def b():
    return _clinic(1)


@pytest.fixture
def same():
    """Asserts that two readings gave the same labels and inputs, whatever the columns' names and order."""

    def check(found, expected):
        assert found.scale == expected.scale
        for ours, theirs in zip(found.samples, expected.samples, strict=True):
            np.testing.assert_array_equal(ours.y, theirs.y)
            pd.testing.assert_frame_equal(
                *(s.X.rename(columns=str.lower) for s in (ours, theirs)), check_exact=True
            )

    return check


@pytest.fixture
def clean(a, b):
    return load(a, b, label="grade")

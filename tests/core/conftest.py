import numpy as np
import pytest

from annoshift import diagnose
from annoshift.synthetic import REFERENCE, draw


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def pair(rng):
    """Two tables from the thesis's generator."""
    return lambda b, rows=2000, a=REFERENCE: (draw(a, rows, rng), draw(b, rows, rng))


@pytest.fixture
def run(rng):
    """A benchmark world's draw, and its diagnosis."""

    def run(world, **options):
        drawn = world(rng)
        return drawn, diagnose(drawn.a, drawn.b, **drawn.options, **options)

    return run

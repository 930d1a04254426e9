"""Small synthetic images: a disc on a textured ramp, which grows with severity."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

SIZE = 48


@pytest.fixture(scope="session")
def discs():
    """Draws pictures of the given severities, as floats. `glow` makes severity brighten the whole picture."""

    def draw(severity, rng, glow=0.0, growth=1.5):
        n, (y, x) = len(severity), np.indices((SIZE, SIZE)) - SIZE / 2
        each = (n, 1, 1)
        distance = np.hypot(x - rng.normal(0, 1, each), y - rng.normal(0, 1, each))
        disc = (10 + growth * severity.reshape(each) - distance).clip(0, 1)
        texture = gaussian_filter(rng.normal(size=(n, SIZE, SIZE)), (0, 1.5, 1.5)) * 50
        texture += rng.normal(size=texture.shape) * rng.uniform(4, 7, each)
        exposure = rng.normal(0, 5, each) + glow * severity.reshape(each)
        return 110 + 1.3 * y + 55 * disc + texture * rng.uniform(0.8, 1.2, each) + exposure

    return draw

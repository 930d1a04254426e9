"""Small synthetic images: a disc on a textured ramp, which grows with severity."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

from annoshift import Diagnosis
from annoshift.core.domain import Sample
from annoshift.core.scale import BINARY
from annoshift.core.settings import Settings
from annoshift.engine.fitter import Task
from annoshift.questions.diagnose import pair

SIZE, ROWS = 48, 500


def compare(a, b, case_mix=(), scale=BINARY, **keywords):
    return Diagnosis._of(pair.compare(a, b, Task(scale, case_mix, Settings(**keywords))))


@dataclass(frozen=True)
class InMemory:
    """`Pictures` with an encoder that is quick: block means of levels and of edges."""

    stack: np.ndarray
    slices = 1

    @property
    def keys(self):
        return [str(zlib.crc32(one.tobytes())) for one in self.stack]

    def take(self, rows):
        return InMemory(self.stack[rows])

    def followed_by(self, others):
        return InMemory(np.concatenate([one.stack for one in (self, *others)]))

    def remembered(self, key, work):
        return work()

    def pixels(self, rows):
        return self.stack[rows]

    def embedded(self, transform=None, progress=print):
        x = np.array([transform(one) if transform else one for one in self.stack], dtype=float)
        edges = np.abs(x - np.roll(x, 1, axis=2))
        blocks = [one.reshape(len(x), 4, 12, 4, 12, -1).mean(axis=(2, 4)) for one in (x, edges)]
        return pd.DataFrame(np.hstack([one.reshape(len(x), -1) for one in blocks])).add_prefix("embedding ")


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


@pytest.fixture(scope="session")
def site(discs):
    def make(name, scanner=None, mean=0.0, cut=0.0, rows=ROWS, **drawing):
        rng = np.random.default_rng([3, ord(name)])
        severity = rng.normal(mean, 1, rows)
        x = np.rint(discs(severity + rng.normal(0, 0.4, rows), rng, **drawing)).clip(0, 255)
        pictures = InMemory(np.rint(scanner(x) if scanner else x).clip(0, 255).astype(np.uint8))
        return Sample(
            name, pictures.embedded(), np.digitize(severity, np.ravel(cut)) * 1.0, pictures=pictures
        )

    return make

"""Real data halved at random, with a known shift put into one half."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from annoshift import Domain
from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.util.files import atomic
from benchmarks.verdicts.simulated import Draw

KNEE_COMPONENTS = 64


@dataclass(frozen=True)
class Folders:
    data: Path  # holds knees/, wine/, lidc/ and pathologists/
    out: Path

    @property
    def knee_embeddings(self) -> Path:
        return self.out / "knee-embeddings.npz"


def halve(units: Ints, rng: np.random.Generator) -> Bools:
    """The rows of a random half of the units."""
    return np.asarray(rng.permutation(units.max() + 1)[units] % 2 == 1)


def embed_knees(folders: Folders) -> None:
    """The study's frozen ResNet-18 features of every knee, computed once."""
    if folders.knee_embeddings.exists():
        return
    from annoshift.inputs.image.resnet import run, trunk
    from annoshift.inputs.image.weights import read_state, resnet18_weights
    from annoshift.read.images.pictures import read_image
    from annoshift.study.collection.graded import read_collection

    knees = read_collection(folders.data / "knees")
    features = run(trunk(read_state(resnet18_weights())), np.stack(list(map(read_image, knees["path"]))))
    with atomic(folders.knee_embeddings) as scratch:
        subjects = pd.factorize(knees["subject"], sort=True)[0]
        np.savez(scratch, features=features, grades=knees["grade"].to_numpy(int), subjects=subjects)


@cache
def _knees(path: Path, components: int | None) -> tuple[Floats, Ints, Ints]:
    with np.load(path) as stored:
        features, grades, subjects = stored["features"], stored["grades"], stored["subjects"]
    if components:
        features = PCA(components, random_state=0).fit_transform(scale(features.astype(float)))
    return features, grades, subjects


@dataclass(frozen=True, kw_only=True)
class Knees:
    """Disjoint subjects. A calls KL 2 and above positive."""

    folders: Folders
    cut_b: int = 2
    thinned: int | None = None  # B loses 80% of this grade
    components: int | None = KNEE_COMPONENTS

    def __call__(self, rng: np.random.Generator) -> Draw:
        features, grades, subjects = _knees(self.folders.knee_embeddings, self.components)
        kept = np.where(grades == self.thinned, 0.2, 1.0)
        in_b = halve(subjects, rng)
        a, b = (
            Domain(features[rows], (grades[rows] >= cut).astype(int), groups=subjects[rows])
            for rows, cut in ((~in_b, 2), (in_b & (rng.random(len(kept)) < kept), self.cut_b))
        )
        return Draw(a, b, float(np.average((grades >= self.cut_b) * 1.0 - (grades >= 2), weights=kept)))


@cache
def _white_wine(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "wine" / "winequality-white.csv", sep=";")


@dataclass(frozen=True, kw_only=True)
class Wine:
    """White wine, its duplicate rows included, with the tasters' grades as the label."""

    folders: Folders
    lifted: float = 0.0  # the share of B's wines that gain a grade
    low_kept: float = 1.0  # the share of B's grades under 6 that stay

    def __call__(self, rng: np.random.Generator) -> Draw:
        wine = _white_wine(self.folders.data)
        inputs, grades = wine.drop(columns="quality"), wine["quality"].to_numpy()
        in_b = halve(np.arange(len(wine)), rng)
        b = in_b & ((grades >= 6) | (rng.random(len(wine)) < self.low_kept))
        lifted = grades[b] + (rng.random(b.sum()) < self.lifted)
        return Draw(Domain(inputs[~in_b], grades[~in_b]), Domain(inputs[b], lifted), self.lifted)

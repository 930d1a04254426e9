"""Two sites whose true severity is known, so that a second opinion can be looked up."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import annoshift


@dataclass
class Sites:
    a: pd.DataFrame
    b: pd.DataFrame
    second: pd.Series  # A's label for each row of B
    options: dict = field(default_factory=lambda: {"label": "label", "id": "case"})

    # Unless there is a `reader`, the re-reads are A's own rule, and are vouched for.
    reader: pd.Series | None = None  # a label for each case of both sites, by its id
    severity: pd.Series | None = None  # likewise

    def diagnose(self, **options):
        vouched = {"same_reader": True} if self.reader is None else {}
        return annoshift.diagnose(self.a, self.b, **{**self.options, **vouched, **options})

    def read_by(self, cuts=(0.0,), off=0.3, noise=0.4, seed=1):
        """A simulated reader who is noisy, and sees `off` SDs more than there is."""
        seen = self.severity + np.random.default_rng(seed).normal(off, noise, len(self.severity))
        self.reader = pd.Series(np.searchsorted(cuts, seen), seen.index) if cuts else seen
        return self

    def sheet(self, name="reread.csv", result=None, **options):
        """Draws and saves a sheet, and gives it back filled in."""
        options = {"cases": 100 if self.reader is None else 200, **options}
        table = annoshift.reread(result or self.diagnose(), name, **options).table
        read = self.second[table.index] if self.reader is None else table["case"].map(self.reader)
        table = table.assign(label=read)
        table.to_csv(name, index=False)
        return table

    def reread(self, cases=None):
        self.sheet(**{"cases": cases} if cases else {})
        return self.diagnose(reread="reread.csv")

    @property
    def gap(self):
        return float((self.b["label"] - self.second).mean())


def _sites(rows=1500, *, mean=0.0, cuts=(0.0,), cuts_b=None, offset=0.0, noise=0.5, nuisance=0.0, seed=0):
    rng, tables, truth = np.random.default_rng(seed), [], []
    for name, centre, own, shift, other in (
        ("a", 0, cuts, 0, 0),
        ("b", mean, cuts_b or cuts, offset, nuisance),
    ):
        severity = rng.normal(centre, 1, rows)
        columns = {"x": rng.normal(severity + shift, noise), "other": rng.normal(other, 1, rows)}
        label = np.searchsorted(own, severity) if own else severity
        tables.append(
            pd.DataFrame({"case": [f"{name}{k:04}" for k in range(rows)], **columns, "label": label})
        )
        truth.append(pd.Series(severity, tables[-1]["case"]))
    second = pd.Series(np.searchsorted(cuts, severity) if cuts else severity)
    return Sites(*tables, second, severity=pd.concat(truth))


@pytest.fixture
def sites(tmp_path, monkeypatch):
    """Makes two sites, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return _sites


@pytest.fixture
def lenient(sites):
    """B calls more cases positive."""
    return sites(600, cuts_b=(-0.7,))


@pytest.fixture
def classes(sites):
    """Three classes, of which B calls the more mass-like half of the cysts a mass."""
    made, rng = sites(900), np.random.default_rng(3)
    for table in (made.a, made.b):
        truth = rng.choice(["cyst", "mass", "scar"], len(table))
        table["x"], table["other"] = (rng.normal(3.0 * (truth == name)) for name in ("cyst", "mass"))
        table["label"] = truth
    made.b["label"] = np.where((truth == "cyst") & (rng.normal(made.b["other"], 0.3) > 0), "mass", truth)
    made.second, made.options = pd.Series(truth), made.options | {"label_kind": "classes"}
    return made

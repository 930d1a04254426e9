import numpy as np
import pandas as pd
import pytest


def _site(rows, seed, *, inputs=3, shift=0.0, kind="binary", sign=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    seen = sign * x.sum(axis=1) / np.sqrt(inputs) + rng.normal(shift, 0.5, rows)
    label = {
        "binary": (seen > 0) * 1,
        "grades": np.searchsorted([-0.7, 0, 0.7], seen),
        "continuous": seen,
        "classes": np.array(["cyst", "-ve", "07"])[np.c_[seen, x[:, 0] - x[:, 1], 0 * seen].argmax(axis=1)],
    }[kind]
    return pd.DataFrame(x).add_prefix("x").assign(label=label)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Makes a site whose graders see `shift` SDs more, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return _site

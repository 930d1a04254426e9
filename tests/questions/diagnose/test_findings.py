"""Several labels in one run."""

import json
from unittest.mock import Mock

import jsonschema
import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from annoshift.cli import main
from annoshift.inputs.image.encoders import Encoder
from annoshift.inputs.text import embedding
from annoshift.read import sources
from annoshift.report.json import schema
from tests.read.conftest import write

__all__ = ["write"]
NAMES = ["Mass", "Nodule", "<b>Edema</b>"]


def chests(seed, cuts=(0.5, 0.5, 0.5), rows=1200):
    rng = np.random.default_rng(seed)
    severity = rng.normal(size=(rows, 3))
    labels = pd.DataFrame((severity > cuts) * 1, columns=NAMES)
    return pd.DataFrame(rng.normal(severity, 0.4), columns=["u", "v", "w"]).join(labels)


A, B = chests(0), chests(1, (0.5, 0, 0.5))


def test_each_finding_is_its_own_diagnosis_at_a_raised_level():
    result = annoshift.diagnose(A, B, findings=NAMES)
    assert [one.annotation.kind for one in result.findings.values()] == [None, "higher", None]
    nodule = result.findings["Nodule"]
    assert nodule.confidence_level == pytest.approx(1 - 0.05 / 3) and list(nodule.fitted.a.X) == [
        "u",
        "v",
        "w",
    ]
    assert (
        nodule.bounds == annoshift.diagnose(A, B, label="Nodule", features="u,v,w", rules=nodule.rules).bounds
    )
    jsonschema.validate(found := result.to_dict(), json.loads(schema()))
    assert list(found["findings"]) == NAMES and "on 1 of 3 findings: 'Nodule'" in str(result)
    assert "<b>Edema" not in result.to_html() + result._repr_html_()
    assert len(annoshift.align(nodule, trust_model=True).changes)


def test_the_items_of_a_list_are_findings_too():
    def listed(table):
        items = ["|".join(np.compress(row, NAMES)) or "No Finding" for row in table[NAMES].to_numpy()]
        return table.drop(columns=NAMES).assign(labels=items)

    result = annoshift.diagnose(listed(A), listed(B), label="labels", findings="Mass,Nodule")
    assert result.findings["Nodule"].evidence.labels.mean_b.value == pytest.approx(B["Nodule"].mean())


def test_files_are_opened_and_texts_embedded_once(tmp_path, monkeypatch):
    files = [tmp_path / "north.csv", tmp_path / "south.csv"]
    for table, file in zip((A[:200], B[:200]), files, strict=True):
        table.assign(report="size " + table["v"].round(1).astype(str)).to_csv(file, index=False)
    monkeypatch.setattr(sources, "open_table", opening := Mock(wraps=sources.open_table))
    monkeypatch.setattr(embedding, "Lsa", fitting := Mock(wraps=embedding.Lsa))
    nodule = annoshift.diagnose(*files, findings=NAMES, text="report").findings["Nodule"]
    assert (opening.call_count, fitting.call_count) == (2, 1)
    alone = annoshift.diagnose(*files, label="Nodule", text="report", rules=nodule.rules)
    assert (nodule.b.name, nodule.evidence.gap) == ("south", alone.evidence.gap)


def test_images_are_embedded_once_even_with_no_cache(write, monkeypatch):
    table = chests(0, rows=24)[NAMES].assign(
        path=[str(write(f"{k}.png")) for k in range(24)], site=[*"ab"] * 12
    )
    seen, call = [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda self, some: seen.extend(some) or call(self, some))
    result = annoshift.diagnose(table, domain="site", findings=NAMES, cache=False)
    assert len(seen) == 24 and all(
        name.startswith("embedding") for name in result.findings["Mass"].fitted.a.X
    )


def test_the_command(tmp_path, monkeypatch, capsys):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store := f"sqlite:///{tmp_path}/runs.db")
    monkeypatch.chdir(tmp_path)
    A.to_csv("a.csv", index=False), B.to_csv("b.csv", index=False)
    flags = ["--findings", "Mass,Nodule", "--by", NAMES[2], "--fail-on", "annotation", "--mlflow"]
    assert main(["diagnose", "a.csv", "b.csv", *flags]) == 1
    client = mlflow.MlflowClient(store)
    runs = client.search_runs([one.experiment_id for one in client.search_experiments()])
    assert sorted(run.info.run_name for run in runs) == ["0", "0", "1", "1", "2 findings", "Mass", "Nodule"]
    assert main(["align", "a.csv", "b.csv", "--findings", "Mass,Nodule"]) == 2
    assert "one label at a time" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"findings": "Mass,Masses"}, r"no column 'Masses' \(--findings\)"),
        ({"findings": "Mass,mass"}, "twice"),
        ({"findings": "Mass,Nodule", "features": "u,Mass"}, "is among --findings"),
        ({"findings": "Mass,Nodule", "score": "u"}, "--score is about one label"),
        ({"findings": [str(k) for k in range(51)]}, "the limit is 50"),
    ],
)
def test_refusals(flags, cause):
    with pytest.raises(InputError, match=cause):
        annoshift.diagnose(A, B, **flags)

"""The table of --out and the lines that are shown train the very model that was scored."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit, softmax

import annoshift
from annoshift.questions.pool.records import RECIPES
from annoshift.report import spreadsheets


def run(lines):
    exec(lines, names := {})
    return names


def written(result, recipe, suffix):
    handover = replace(result._handover, recipe=recipe, path=Path(f"{recipe}'s.{suffix}"))
    spreadsheets.write(handover.path, handover.table())
    return handover


def assert_reproduced(handover, cases):
    """`cases` are A's."""
    names = run(handover.scikit_learn())
    found = names["predict"](cases).reshape(len(cases), -1)
    if not (scale := handover.learnt.sites.scale).ordered:
        found = pd.DataFrame(found, columns=names["model"].classes_)[list(scale.levels)].to_numpy()
    assert found == pytest.approx(handover.learnt.predict(handover.recipe, np.arange(len(cases))), abs=3e-3)


def awkward(table):
    """Words in capitals, a formula's start, yes and no, gaps, a wild value, and names that we use too."""
    table = table.assign(
        fold=np.array(["+ve", "Trace", "01", None], dtype=object)[np.searchsorted([-1, 0, 1.5], table["x0"])],
        Smoker=np.where(table["x1"] > 0, "Yes", "No"),
        weight=table["x2"].mask(table.index % 7 == 0),
        x1=table["x1"].mask(table.index == 3, 40),
    )
    return table.drop(columns=["x0", "x2"])


@pytest.mark.parametrize(
    ("kind", "suffix"), [("binary", "csv"), ("grades", "xlsx"), ("continuous", "parquet"), ("classes", "tsv")]
)
def test_the_lines_predict_the_users_own_rows_as_each_recipe_does(site, kind, suffix):
    a, b = awkward(site(200, 1, kind=kind)), awkward(site(200, 2, kind=kind, shift=1.2))
    result = annoshift.pool(a, b, label="label", label_kind=kind, features="fold,Smoker,weight,x1")
    assert result._handover.learnt.alignments
    for recipe in RECIPES:
        assert_reproduced(written(result, recipe, suffix), a.drop(columns="label"))


def test_the_lines_of_text(site):
    a, b = site(60, 1), site(60, 2, shift=0.5)
    words = np.array(["normal joint", "NA", "=mild narrowing", "large spurs,\nno space"])
    for table in (a, b):
        table["report"] = [" ".join(row) for row in words[np.searchsorted([-1, 0, 1], table.iloc[:, :3])]]
    result = annoshift.pool(a, b, label="label", text="report", out="pooled.csv")
    table = pd.read_csv("pooled.csv")
    assert (
        table["text"].str.count("spurs").tolist() == pd.concat([a, b])["report"].str.count("spurs").tolist()
    )
    assert_reproduced(result._handover, table[:60])


def test_the_lines_of_images_in_another_folder(site, rng):
    for name, shift in (("a", 0), ("b", 0.5)):
        for row in site(30, ord(name), shift=shift).itertuples():
            (folder := Path(name, str(row.label))).mkdir(parents=True, exist_ok=True)
            pixels = rng.normal(128 + 20 * (row.x0 + row.x1), 20, (32, 32)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"knee{row.Index}.png")
    result = annoshift.pool("a", "b", out="out/pooled.parquet")
    table = pd.read_parquet("out/pooled.parquet")
    assert [Path("out", path).resolve(strict=True).parent.name for path in table["path"]] == list(
        map(str, table["label"])
    )
    assert "PCA(" in result.code
    assert_reproduced(result._handover, table[:30])
    assert "knee1" not in str(result) + str(result.to_dict()) and "import torch" in str(result)


@pytest.mark.parametrize("kind", ["binary", "grades", "classes"])
def test_the_pytorch_loss_is_each_recipes(site, rng, kind):
    import torch

    result = annoshift.pool(
        site(150, 1, kind=kind), site(150, 2, kind=kind, shift=1.2), label="label", label_kind=kind
    )
    learnt = result._handover.learnt
    for recipe in RECIPES:
        names, rows = (
            run(written(result, recipe, "csv").pytorch()),
            np.arange(150 if recipe == "a_only" else 300),
        )
        targets = (learnt.soft_labels if recipe == "aligned" else learnt.sites.targets)[rows]
        outputs = seen = rng.normal(size=targets.shape)
        if recipe == "site_term":
            names["terms"].data[0, 0] = 0.7
            seen = outputs + 0.7 * np.outer(rows >= 150, np.eye(targets.shape[1])[0])
        each = {
            "binary": -targets * np.log(expit(seen)) - (1 - targets) * np.log(expit(-seen)),
            "grades": (seen - targets) ** 2,
            "classes": -targets * np.log(softmax(seen, axis=1)),
        }[kind].sum(axis=1)
        expected = np.average(each, weights=learnt.weights if recipe == "weighted" else None)
        assert names["loss"](torch.tensor(outputs).float(), rows).item() == pytest.approx(expected, rel=1e-4)

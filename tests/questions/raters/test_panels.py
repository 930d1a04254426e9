"""Reader studies: a file for each rater, several findings, subgroups, and raters against a panel."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.proportion import proportion_confint

import annoshift
from annoshift import InputError, Rules
from annoshift.report.json import schema
from tests.questions.diagnose.report.test_json import closed

VALID = jsonschema.Draft202012Validator(closed(json.loads(schema())))
FINDINGS = ["edema", "mass"]


def read(rng, cases=300, **raters):
    """A table for each rater, who is a threshold and a noise. The threshold holds for edema alone."""
    severity, ids = rng.normal(size=(cases, 2)), [f"s{k:03}" for k in range(cases)]
    return {
        name: pd.DataFrame((rng.normal(severity, noise) > [cut, 0.5]) * 1, ids, FINDINGS).reset_index(
            names="study"
        )
        for name, (cut, noise) in raters.items()
    }


def long(tables):
    return pd.concat([own.assign(rater=name) for name, own in tables.items()], ignore_index=True)


def bounds(result):
    each = result.findings.values() if hasattr(result, "findings") else [result]
    return [end for own in each for _, one in sorted(own.raters.items()) for end in (one.low, one.high)]


@pytest.fixture
def tables(rng):
    return read(rng, ann=(0.5, 0.3), bob=(0.5, 0.3), cem=(-0.3, 0.3))


def test_a_file_for_each_rater_gives_the_long_tables_result_however_each_was_saved(tables, tmp_path):
    tables = {
        name: own.assign(study=7 * own.index + 3, size=own["edema"] + own.index / 8)
        for name, own in tables.items()
    }
    tables["cem"] = tables["cem"][5:]
    files = [tmp_path / name for name in ("ann.csv", "bob.csv", "cem.parquet")]
    tables["ann"].assign(study=tables["ann"]["study"].map("{:05}".format)).to_csv(files[0], index=False)
    other = tables["bob"].sample(frac=1, random_state=0).iloc[:, ::-1].replace({"edema": {0: "No", 1: "YES"}})
    other.rename(columns=str.upper).assign(remark="-").to_csv(files[1], index=False, sep=";", decimal=",")
    tables["cem"].set_index("study").to_parquet(files[2])
    for label in ("edema", "size"):
        found = annoshift.raters(files, id="study", label=label)
        assert list(found.raters) == list(tables) and "cem lacks 5" in found.warnings[0]
        expected = annoshift.raters(long(tables), id="study", rater="rater", label=label)
        assert bounds(found) == pytest.approx(bounds(expected))


def test_an_evident_id_is_guessed_and_the_rows_order_never_is(tables):
    shuffled = tables | {"bob": tables["bob"][::-1]}
    found = annoshift.raters(shuffled, label="edema")
    assert bounds(found) == pytest.approx(bounds(annoshift.raters(tables, id="study", label="edema")))
    assert "matched by 'study'" in found.warnings[0] and found.raters["cem"].kind == "higher"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda own: own.drop(columns="study"), {"id": None}, "rows aren't matched by their order"),
        (lambda own: own.assign(study=own.index), {"id": None}, "may have counted their own cases"),
        (lambda own: own.assign(study=own["study"].mask(own.index == 4)), {}, "no id in row 5 of Table ann"),
        (lambda own: own.replace(0, np.nan), {}, "give --blank negative"),
        (lambda own: own.replace(0, np.nan), {"label": None, "findings": FINDINGS}, "give --blank negative"),
        (None, {"label": "hernia"}, "Table ann has no column 'hernia'"),
        (None, {"reference": ["ann", "zed"]}, "No rater is named 'zed'"),
        (None, {"by": "edema"}, "--by names 'edema'"),
        (None, {"weights": "mass"}, "can't use --weights"),
    ],
)
def test_refusals(tables, change, options, message):
    given = {name: change(own) if change else own for name, own in tables.items()}
    with pytest.raises(InputError, match=message):
        annoshift.raters(given, **{"id": "study", "label": "edema"} | options)


def test_ids_that_are_spelled_apart_link_nobody(tables):
    tables["cem"]["study"] += ".png"
    found = annoshift.raters(tables, id="study", label="edema", ignore="mass")
    assert found.raters["cem"].gap is None and "No other file has a case of 'cem'" in found.warnings[0]
    with pytest.raises(InputError, match="No shared case links 'cem' to 'ann'"):
        annoshift.raters(tables, id="study", label="edema", reference="ann,cem")


def test_findings_share_the_error_rate_in_every_layout(tables):
    found = annoshift.raters(tables, id="study", findings=FINDINGS)
    alone = (
        annoshift.raters(tables, id="study", label=name, rules=Rules(confidence_level=0.975))
        for name in FINDINGS
    )
    expected = pytest.approx([end for own in alone for end in bounds(own)])
    assert bounds(found) == expected
    assert (found.findings["edema"].raters["cem"].kind, found.findings["mass"].flagged) == ("higher", [])
    assert list(found.labels["mass_aligned"]) == list(found.findings["mass"].labels["mass_aligned"])

    table = long(tables)
    table["seen"] = table[FINDINGS].dot(pd.Index(FINDINGS) + "|").str.strip("|").replace("", "No Finding")
    by_finding = pd.concat(
        [own.set_index("study").add_prefix(f"{name} ") for name, own in tables.items()], axis=1
    )
    for given, layout in (
        (table.drop(columns=FINDINGS), {"rater": "rater", "label": "seen"}),
        (table.pivot(index="study", columns="rater", values="seen"), {"raters": list(tables)}),
        (by_finding, {"raters": list(tables)}),
    ):
        assert bounds(annoshift.raters(given, id="study", findings=FINDINGS, **layout)) == expected
    ticked = table.pivot(index="study", columns="rater", values="seen").replace("No Finding", None)
    options = {"id": "study", "findings": FINDINGS, "raters": list(tables)}
    assert bounds(annoshift.raters(ticked, blank="negative", **options)) == expected
    with pytest.raises(InputError, match="give --blank negative"):
        annoshift.raters(ticked, **options)


def test_a_labellers_blanks_are_negative_and_a_readers_empty_rows_are_unread(tables):
    tables["bob"].loc[:59, FINDINGS] = np.nan
    tables["cem"].loc[100:109, "edema"] = np.nan
    expected = bounds(annoshift.raters(tables, id="study", findings=FINDINGS))
    unsure = tables["cem"].fillna(-1).replace({"mass": {0: np.nan}})  # only one finding has any -1
    found = annoshift.raters(tables | {"cem": unsure}, id="study", findings=FINDINGS)
    assert bounds(found) == pytest.approx(expected)
    assert [one.cases for one in found.findings["edema"].raters.values()] == [300, 240, 290]


def test_a_finding_that_nobody_saw_is_undecided_and_stops_nothing(tables):
    given = {name: own.assign(hernia=0) for name, own in tables.items()}
    found = annoshift.raters(given, id="study", findings="hernia,edema", reference="ann,bob")
    hernia = found.findings["hernia"]
    assert hernia.undecided and hernia.raters["cem"].low < 0 < hernia.raters["cem"].high
    assert found.findings["edema"].raters["cem"].spread == "outside"
    assert "can't tell for hernia" in str(found)
    VALID.validate(found.to_dict())


def test_subgroups_are_their_own_rows_at_a_level_for_their_number(rng):
    tables = read(rng, ann=(0.5, 0.3), bob=(0.5, 0.3), cem=(0.5, 0.3), lenient=(-0.3, 0.3))
    tables["cem"] = pd.concat([tables.pop("lenient")[:150], tables["cem"][150:]])
    table = long(tables).assign(sex=lambda own: np.where(own["study"] < "s150", "f", "m"))
    table.loc[0, "sex"] = "x"
    options = {"id": "study", "rater": "rater", "label": "edema", "reference": "bob"}
    found = annoshift.raters(table, by="sex", **options)
    assert {name: own.flagged for name, own in found.subgroups.items()} == {"f": ["cem"], "m": []}
    alone = annoshift.raters(
        table[table["sex"] == "f"], rules=Rules(confidence_level=1 - 0.05 / 4), **options
    )
    assert bounds(found.subgroups["f"]) == pytest.approx(bounds(alone))
    assert "no result for 'x' of 'sex'" in found.warnings[0]
    VALID.validate(found.to_dict())


def test_outsiders_against_the_panels_own_spread(rng):
    panel = {"strict": (0.8, 0.4), "usual": (0.5, 0.4), "lenient": (0.2, 0.4)}
    tables = read(rng, 1500, **panel, among=(0.3, 0.3), beyond=(-0.3, 0.4), erratic=(0.8, 1.6))
    tables["few"] = tables["among"][:25]
    found = annoshift.raters(tables, id="study", label="edema", reference=list(panel))
    rates = {name: own["edema"].mean() for name, own in tables.items()}
    assert found.raters["beyond"].gap == pytest.approx(
        rates["beyond"] - np.mean([rates[k] for k in panel]), abs=2e-3
    )
    said = {one.name: (one.spread, one.against_panel.beyond) for one in found.outsiders()}
    assert said == {
        "among": ("within", None),
        "beyond": ("outside", "higher"),
        "erratic": ("outside", None),
        "few": ("undecided", None),
    }
    assert found.raters["among"].kind == "higher" and found.raters["erratic"].against_panel.agrees_less
    assert (found.found, found.reference) == (["beyond", "erratic"], tuple(panel))


def test_an_adjudicator_in_the_panel_changes_nobodys_scores(rng):
    tables = read(rng, 600, a=(0.5, 0.5), b=(0.5, 0.5), senior=(0.5, 0.5), model=(0.1, 0.5))
    senior = tables.pop("senior")[tables["a"]["edema"] != tables["b"]["edema"]]
    two = annoshift.raters(tables, id="study", label="edema", reference="a,b").raters
    three = annoshift.raters(tables | {"senior": senior}, id="study", label="edema", reference="a,b,senior")
    assert [three.raters[name].against_panel for name in two] == [one.against_panel for one in two.values()]
    assert three.found == ["model"]


def test_an_export_needs_no_flags_for_its_cases_and_raters(tables, tmp_path):
    def tasks(*raters):
        def said(rater, row):
            value = {"choices": [str(tables[rater]["edema"][row])]}
            result = [{"from_name": "edema", "to_name": "image", "type": "choices", "value": value}]
            return {"completed_by": rater, "result": result}

        rows = [
            {"id": k, "data": {"image": f"{k}.png"}, "annotations": [said(r, k) for r in raters]}
            for k in range(300)
        ]
        (file := tmp_path / f"{'-'.join(raters)}.json").write_text(json.dumps(rows))
        return file

    expected = pytest.approx(bounds(annoshift.raters(tables, id="study", label="edema")))
    for given in (tasks(*tables), list(map(tasks, tables))):
        assert bounds(annoshift.raters(given, label="edema")) == expected


def test_nobody_is_scored_against_themself(rng):
    tables = read(rng, **dict.fromkeys(["a", "b", "c", "model"], (0.5, 0.5)))
    found = annoshift.raters(tables, id="study", label="edema", reference="a,b,c").raters
    a, b, c, model = (own["edema"].to_numpy() for own in tables.values())
    own, positive = found["a"].against_panel, b + c == 2
    wilson = proportion_confint(a[positive].sum(), positive.sum(), method="wilson")
    assert (own.sensitivity.low, own.sensitivity.high) == pytest.approx(wilson)
    assert own.specificity.value == pytest.approx(1 - a[b + c == 0].mean())
    assert own.agreement.value == pytest.approx(cohen_kappa_score(np.r_[a, a], np.r_[b, c]))
    calls = np.concatenate([model[pair == 2] for pair in (a + b, a + c, b + c)])
    assert found["model"].against_panel.sensitivity.value == pytest.approx(calls.mean())


@pytest.mark.parametrize(("kind", "weights"), [("grades", "quadratic"), ("classes", None)])
def test_kappa_with_a_panel_and_a_model_that_always_says_the_middle(rng, kind, weights):
    severity = rng.normal(size=400)
    wide = pd.DataFrame({name: np.searchsorted([-0.6, 0.6], rng.normal(severity, 0.9)) for name in "abc"})
    found = annoshift.raters(
        wide.assign(flat=1), raters="a,b,c,flat", reference="a,b", label_kind=kind
    ).raters
    expected = cohen_kappa_score(np.r_[wide["c"], wide["c"]], np.r_[wide["a"], wide["b"]], weights=weights)
    assert found["c"].against_panel.agreement.value == pytest.approx(expected)
    assert found["flat"].against_panel.agrees_less and found["c"].spread != "outside"

"""The words claim no more than the numbers do, give the real reason, and name no patient."""

import base64
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.core.evidence import Estimate
from annoshift.questions.diagnose.prose import tables
from annoshift.questions.diagnose.prose.answer import below_the_brief, claims
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.synthetic import REFERENCE, Scenario, draw
from annoshift.util.version import VERSION
from annoshift.util.words import among, listing, short
from tests.helpers import answer, brief, methods


def said(result):
    return " ".join([*answer(result), *vars(brief(result)).values()])


def with_gap(result, low, high):
    return replace(result, annotation=replace(result.annotation, low=low, high=high))


def test_the_first_screen_has_four_plain_answers(any_result):
    for text in vars(brief(any_result)).values():
        assert text.endswith(".") and len(text.split()) <= 60
        assert not re.search(r"classifier|AUROC|net direction|kappa|\bSD\b|\b(nan|None|inf)\b", text)


@pytest.mark.parametrize("case", ["prevalence_and_annotation", "nuisance", "paired", "real_gap"])
def test_the_page_has_each_claim_once_in_the_terminals_words(case, result_of):
    result = result_of(case)
    page = " ".join([*vars(brief(result)).values(), *below_the_brief(result)])
    for name, claim in vars(claims(result)).items():
        assert not claim or page.count(claim) == 1
        assert name == "labels" or claim in " ".join(answer(result))


@pytest.mark.parametrize(
    ("whole", "words"),
    [
        (0.30, "The gap is part of the 30 points between their labels."),
        (0.18, "The gap could be all of the 18 points between their labels."),
        (
            0.05,
            "The gap is more than the 5.0 points between their labels, so case mix or chance hides some "
            "of it.",
        ),
        (-0.18, "Their labels differ by -18 points in all, so case mix or chance hides the gap."),
    ],
)
def test_a_gap_is_called_a_part_only_where_it_is_one(whole, words, result_of):
    result = with_gap(result_of("annotation"), 0.14, 0.21)
    labels = replace(result.evidence.labels, difference=Estimate(whole, whole - 0.03, whole + 0.03))
    result = replace(result, evidence=replace(result.evidence, labels=labels))
    assert answer(result)[1].endswith(f"is +14 to +21 points (the model's bounds). {words}")
    assert ("opposite ways" in tables.split(Terms(result)).note) == (whole < 0.21)


def test_wide_boundaries_are_not_said_to_agree(result_of):
    result = result_of("unsure_elsewhere")
    reach = max(max(-p.gap.low, p.gap.high) for p in result.annotation.parts if not p.gap.found)
    assert reach > 0.12
    assert not re.search("agree elsewhere|they agree", str(result))
    doubt = (
        f"On 0 against 1 and 2 against 3, a gap of up to {np.ceil(100 * reach):.0f} points isn't ruled out."
    )
    assert f"They differ on 1 against 2. {doubt}" in answer(result)
    assert doubt in brief(result).size


def test_only_the_narrow_boundaries_are_said_to_agree(result_of):
    result = result_of("one_boundary")
    *parts, last = result.annotation.parts
    last = replace(last, gap=replace(last.gap, low=-0.35, high=0.35))
    line = answer(replace(result, annotation=replace(result.annotation, parts=(*parts, last))))[2]
    assert line == (
        "They differ on 1 against 2, and agree on 0 against 1 to within 4 points. "
        "On 2 against 3, a gap of up to 35 points isn't ruled out."
    )


def test_a_narrow_mean_does_not_vouch_for_a_boundary_that_is_rare(result_of):
    result = result_of("paired_alike")
    parts = (*result.annotation.parts[:2], replace(result.annotation.parts[2], gap=None))
    result = replace(result, annotation=replace(result.annotation, parts=parts))
    assert said(result).count("Too few cases show 2 against 3.") == 2


def test_a_wide_tolerance_makes_no_gap_small(pair):
    result = annoshift.diagnose(*pair(REFERENCE, 80), label="label", tolerance=0.6)
    assert result.verdict == "no_shift" and result.bounds.high - result.bounds.low > 0.2
    assert "within your tolerance" in brief(result).what
    assert not re.search("label alike|is small", said(result))


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        ((0, 1), {}, "B has only 8 negative cases"),
        ((1, 0), {}, "B has only 8 positive cases"),
        ((0, 1), {"group": "patient"}, "B has only 4 negative patients"),
        (("well", "ill"), {"positive": "ill"}, "B has only 8 cases called 'well'"),
    ],
)
def test_too_few_cases_says_whose_and_of_which_label(labels, options, words, rng):
    rare, common = labels
    a, b = (
        pd.DataFrame({"x": rng.normal(size=200), "y": [rare] * few + [common] * (200 - few)}).assign(
            **({"patient": np.arange(200) // 2 + 10 * few} if "group" in options else {})
        )
        for few in (100, 8)
    )
    result = annoshift.diagnose(a, b, label="y", names=["A", "B"], **options)
    assert f"{words}; each needs 20" in brief(result).certainty
    assert answer(result)[-1].startswith("Next: add cases to B.")


def test_zurich_has_too_few_negatives(heart):
    for result in (heart, heart.comparisons["Zürich"]):
        assert said(result).count("Zürich has only 8 negative cases") == 2
    assert tables.overview(heart).rows[-1][-1] == "Inconclusive: only 8 negative cases"


def test_of_hungarys_thirteen_columns_three_matter(heart):
    result = heart.comparisons["Hungary"]
    table = tables.columns(Terms(result))
    assert [row[0] for row in table.rows] == ["ca", "thal", "slope"]
    assert "10 more, with a distance of at most 0.47" in table.note
    assert "'ca', 'thal' and 'slope', which Hungary mostly leaves blank" in brief(result).what


def test_the_pooled_rest_is_not_asked_to_reread(rng):
    sites = {name: draw(Scenario(threshold=-0.9 * (name == "C")), 300, rng) for name in "ABC"}
    for one in annoshift.diagnose(sites, label="label").comparisons.values():
        assert one.verdict != "no_shift"
        assert "--reference" in brief(one).action
        assert not re.search("have the rest|scale of the rest|`annoshift", str(one))


def test_each_technical_term_is_explained_in_the_table_that_has_it(any_result):
    meanings = {
        "classifier": "guesses each case's domain",
        "AUROC": "0.5 is chance",
        "net direction": "too high minus",
    }
    for one in getattr(any_result, "comparisons", {"": any_result}).values():
        for table in tables.diagnostic_tables(one):
            shown = " ".join([*table.head, *(row[0] for row in table.rows)])
            assert all(meaning in table.note for term, meaning in meanings.items() if term in shown)


def test_long_names_stay_apart_in_every_view(result_of):
    result, places = result_of("long_names"), ["Groningen", "Limburg", "Drenthe", "Zeeland"]
    expected = [f"University...{place}" for place in places]
    assert [row[0] for row in tables.overview(result).rows] == ["University...Utrecht", *expected]
    assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()] == expected
    one = next(iter(result.comparisons.values()))
    assert said(one).count("University...Groningen calls more cases positive than University...Utrecht") == 2
    assert "Groningen minus" in one.plot().axes[1].get_xlabel()
    assert one.a.name in methods(one)


@pytest.mark.parametrize("most", [10, 18, 30, 60])
def test_shortened_names_never_coincide(most, rng):
    for _ in range(100):
        words = rng.choice(
            ["St Mary", "north", "x" * 40, "名" * 9, "1", "_", " "], (6, 14), p=[0.94] + [0.01] * 6
        )
        names = list({" ".join(own) for own in words})
        shown = [short(among(name, names), most) for name in names]
        assert len(set(shown)) == len(names)
        assert max(map(len, shown)) <= most + 8


def test_a_list_keeps_long_columns_apart():
    columns = [f"{'left_knee_' * 5}{side}{'_in_millimetres' * 4}" for side in ("medial", "lateral")]
    assert listing(columns) == "'left...medial' and 'left...lateral'"


def test_the_methods_paragraph_has_the_version_settings_and_result(pair):
    a, b = pair(Scenario(threshold=-0.7), 400)
    rules = annoshift.Rules(confidence_level=0.99)
    result = annoshift.diagnose(
        a, b[:300], label="label", names=["A", "B"], tolerance=0.04, seed=3, rules=rules
    )
    low, high = (f"{100 * end:+.0f}" for end in result.bounds)
    for words in (
        f"annoshift {VERSION}",
        "B (300 cases) was set against A, the reference (400 cases)",
        "suggests annotation shift",
        f"{low} to {high} points (the model's bounds)",
        "seed was 3",
        "except --tolerance 0.04 --rules confidence_level=0.99.",
    ):
        assert words in methods(result)


@pytest.mark.parametrize("options", [{}, {"paired": True}, {"sites": 3}, {"sites": 2, "rows": 10}])
def test_the_report_names_no_patient_and_no_case(options, rng):
    options = dict(options)
    rows, sites = options.pop("rows", 120), {}
    for site in range(options.pop("sites", 2)):
        first = 7_310_000 + 1000 * site * ("paired" not in options)
        numbers = first + np.arange(rows)
        sites[f"S{site}"] = draw(REFERENCE, rows, rng).assign(patient=numbers // 2 * 2, case=numbers)
    result = annoshift.diagnose(sites, label="label", group="patient", id="case", **options)
    page = result.to_html()
    figures = [base64.b64decode(found).decode() for found in re.findall(r'base64,([^"]+)', page)]
    assert figures
    assert not re.search(
        r"7,?31\d,?\d{3}", " ".join([page, *figures, str(result), str(result.to_dict()["answer"])])
    )

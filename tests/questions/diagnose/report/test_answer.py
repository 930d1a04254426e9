"""The words, against data whose truth is known."""

import re
from dataclasses import replace

import numpy as np
import pytest

import annoshift
from annoshift.cli.flags import parse
from annoshift.core.result import named
from annoshift.report.terms import confidence, percent, span
from annoshift.synthetic import REFERENCE, Scenario, draw
from tests.helpers import answer, brief

SAYS = {
    "no_shift": ["Consistent with no shift: Leiden and Delft label alike", "is small"],
    "annotation": [
        "annotation shift: Leiden calls more cases positive than Delft would",
        "The gap could be all of the 26 points between their labels",
        "This is suggested, not measured",
    ],
    "lower": ["Leiden calls fewer cases positive than Delft would", "The gap could be all of the 23 points"],
    "prevalence": [
        "prevalence shift: Leiden has more cases that look positive",
        "is not ruled out",
        "Grading explains at most",
    ],
    "prevalence_and_annotation": [
        "prevalence and annotation shift",
        "SD too low in severity",
        "The gap is part of the 43 points",
    ],
    "nuisance": ["leaving out 'nuisance' removes that", "After that, inconclusive"],
    "relevant_offset": ["no correction was found", "can't be told", "label shares are the same"],
    "not_tried": [
        "the inputs of Leiden and Delft differ.",
        "most in 'nuisance'",
        "Either the patients differ or the instruments do",
        "--same-instruments",
    ],
    "few_rows": ["Inconclusive: too few cases", "Delft has only 8 cases", "each needs 20"],
    "weak_model": ["Inconclusive: the inputs predict the labels of Delft too poorly", "--score"],
    "weak_score": ["Inconclusive: the score predicts the labels of Delft too poorly"],
    "one_boundary": [
        "Leiden gives higher grades",
        "They differ on 1 against 2, and agree elsewhere to within 5 points",
    ],
    "opposite_boundaries": ["0 against 1 (Leiden higher), and on 2 against 3 (Leiden lower)"],
    "swapped_classes": ["uses the classes differently", "Leiden exchanges 'cyst' with 'mass'"],
    "merged_classes": ["Leiden often says 'mass' where Delft would say 'cyst'"],
    "continuous": ["Leiden gives higher labels than Delft would", "in the mean label"],
    "noisier": ["Leiden labels less consistently than Delft"],
    "inverted": ["the labels of Leiden run opposite to those of Delft", "same way round"],
    "paired": ["Bo gives higher grades than Ann does", "1 against 2", "same 400 cases", "weighted kappa"],
    "paired_alike": ["label alike on average"],
    "scores_only": ["Acquisition wasn't checked"],
    "older": ["if only 'age' describes the patients", "--case-mix"],
    "real_gap": ["annotation shift, although the inputs differ too", "The model suggests"],
    "vouched": ["Leiden has other kinds of patient than Delft", "You vouch for the instruments"],
    "case_mix": ["prevalence shift", "no more than severity and 'age' explain"],
    "many": [
        "differs from that of Delft for 1 of 4: Leiden (higher)",
        "can't tell for Breda and Assen",
    ],
    "markup": ["calls more cases '<b>ill</b>' than"],
}


@pytest.mark.parametrize("case", SAYS)
def test_the_answer_says_what_was_done_to_the_data(case, result_of):
    text = "\n".join(answer(result_of(case)))
    assert [phrase for phrase in SAYS[case] if phrase not in text] == [], text


def test_the_answer_comes_first_in_at_most_six_lines(any_result):
    lines = str(any_result).split("\n\n")[0].splitlines()
    assert lines == answer(any_result)
    assert len(lines) <= 6
    assert not re.search("classifier|AUROC|net direction", " ".join(lines))
    claims = ("The model suggests", "The shared cases show")
    assert lines[0].startswith((*claims, "Consistent with", "Inconclusive", "These data can't tell"))
    assert lines[-1].startswith("Next: ")
    assert not re.search(r"\b(nan|None|inf)\b", str(any_result))


def test_only_flags_that_exist_are_named(any_result):
    for flag in set(re.findall(r"--[a-z-]+", str(any_result))):
        name = flag[2:].replace("-", "_")
        assert name in parse(["diagnose", "a.csv"])[1] | parse(["reread", "a.csv"])[1]


def test_a_models_gap_is_never_called_measured(any_result):
    if not all(one.measured for one in named(any_result).values()):
        assert not re.search(r"% interval|\bshow annotation|To erase", " ".join(answer(any_result)))


@pytest.mark.parametrize("case", ["annotation", "prevalence", "prevalence_and_annotation", "nuisance"])
def test_the_stated_gap_is_the_results(case, result_of):
    result = result_of(case)
    ends = re.search(r"([-+]?[\d.]+) to ([-+]?[\d.]+) points", "\n".join(answer(result))).groups()
    expected = 100 * result.annotation.low, 100 * result.annotation.high
    assert tuple(map(float, ends)) == pytest.approx(expected, abs=0.5)


def test_unordered_classes_have_no_net_direction(result_of):
    text = str(result_of("merged_classes"))
    assert "Unordered classes have no net direction" in " ".join(text.split())
    assert "Leiden says it more often" in text


def test_paired_grades_show_the_confusion_table(result_of):
    result = result_of("paired")
    rows = [line.split() for line in str(result).splitlines()]
    assert all([str(at), *map(str, row)] in rows for at, row in enumerate(result.evidence.paired.confusion))


def test_numbers_neither_hide_nor_invent_a_difference():
    assert [percent(x) for x in (0, 0.0001, 0.004, 0.5, 0.997, 1)] == [
        "0%",
        "<0.1%",
        "0.4%",
        "50%",
        "99.7%",
        "100%",
    ]
    assert span(0.003, 0.21, factor=100) == "+0.3 to +21.0"
    assert span(-0.0314, 0.0, factor=100) == "-3.1 to 0.0"
    assert span(0.141, 0.144, factor=100) == "+14.1 to +14.4"
    assert span(-8e-8, 8e-8, factor=100) == "0.00 to 0.00"
    assert [confidence(1 - 0.05 / n) for n in (1, 3, 199)] == ["95%", "98.3%", "99.975%"]


def test_numbered_domains_read_as_names(result_of):
    result = result_of("annotation")
    numbered = replace(result, a=replace(result.a, name="1"), b=replace(result.b, name="2"))
    assert "domain 2 calls more cases positive than domain 1 would" in answer(numbered)[0]


def test_a_gap_at_one_boundary_is_not_worded_as_an_overall_one():
    """B lowers 20 cases from the top grade, while many others go both ways and blur the mean."""
    a = np.repeat([3, 3, 0, 2, 1], [20, 20, 60, 50, 50])
    b = np.repeat([2, 3, 2, 0, 1], [20, 20, 60, 50, 50])
    sides = {
        name: annoshift.Domain(None, y, ids=np.arange(200)) for name, y in (("A", a), ("B", b), ("C", a))
    }
    result = annoshift.diagnose(sides, paired=True, reference="A")
    assert "B (lower in places)" in result.to_dict()["answer"][0]
    assert result.comparisons["B"].to_dict()["answer"][0].endswith("than A does, on part of the scale.")


@pytest.mark.parametrize(
    ("rows", "words"), [(100, "case mix isn't ruled out"), (3000, "so does the case mix")]
)
def test_the_case_mix_looks_alike_only_on_enough_cases(rows, words):
    rng = np.random.default_rng(0)
    a, b = (draw(scenario, rows, rng) for scenario in (Scenario(), Scenario(threshold=-0.5)))
    assert any(words in line for line in answer(annoshift.diagnose(a, b, label="label")))


def test_an_open_finding_leads_and_never_reads_as_no_difference(pair):
    a, b = (table.assign(rare=table.index < 8) for table in pair(REFERENCE))
    result = annoshift.diagnose(a, b, findings="label,rare")
    assert [one.undecided for one in result.findings.values()] == [False, True]
    assert "can't tell whether B grades 'rare'" in answer(result)[0]


def test_narrow_bounds_beside_an_open_question_are_explained(pair, rng):
    a, b = pair(REFERENCE, 4000)
    result = annoshift.diagnose(a, b.assign(relevant=rng.normal(b["relevant"], 0.5)), label="label")
    assert result.undecided and max(map(abs, result.bounds)) < result.tolerance
    assert "for the net gap" in brief(result).certainty


def test_a_domain_called_a_is_not_lost_in_a_sentence(pair):
    result = annoshift.diagnose(*pair(Scenario(threshold=-0.7), 400), label="label", names="a,b")
    assert "domain b calls more cases positive than domain a would" in answer(result)[0]


@pytest.mark.parametrize(("case", "points"), [("no_shift", True), ("annotation", False), ("paired", False)])
def test_advice_to_pool_comes_with_a_way_to_try_it(case, points, result_of):
    """A gap that is only suggested is measured first, and labels with no inputs train nothing."""
    assert ("`annoshift pool`" in answer(result_of(case))[-1]) == points


@pytest.mark.parametrize("sites", [2, 3])
def test_the_call_to_pool_runs_as_printed(sites, rng):
    tables = {name: draw(REFERENCE, 200, rng) for name in "ABC"[:sites]}
    result = annoshift.diagnose(tables, label="label", reference="A", tolerance=0.3)
    (call,) = (command for _, command in result._report().steps() if ".pool(" in command)
    given = {"annoshift": annoshift, "tables": tables, "a": tables["A"], "b": tables["B"]}
    assert "site_term" in eval(call, given).recipes

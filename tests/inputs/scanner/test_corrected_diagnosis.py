"""From pictures to a verdict, with an encoder that is quick: block means of levels and of edges."""

import json
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import norm

import annoshift
from annoshift.core.rules import Rules
from annoshift.engine.evidence.gather import gather
from annoshift.inputs.image.scanner.correction import judge
from annoshift.questions.diagnose.prose.answer import answer
from annoshift.report.json import schema
from annoshift.synthetic import REFERENCE, draw
from tests.inputs.scanner.conftest import ROWS, InMemory, compare


def older(x):
    return 128 + 0.7 * (gaussian_filter(x, (0, 1.4, 1.4)) - 128)


def masked(x):
    return np.where(np.arange(48)[:, None] // 12 == 1, 0, x)


@pytest.fixture(scope="module")
def graded(site):
    samples = site("A"), site("B", older, cut=-0.7)
    return samples, compare(*samples)


def test_grading_is_found_behind_a_scanner(graded):
    result = graded[1]
    assert (result.verdict, result.harmonised.verdict) == ("recoverable_acquisition", "annotation")
    assert result.annotation.low < norm.cdf(0.7) - 0.5 < result.annotation.high
    assert result.harmonised.evidence.inputs.auroc.value < 0.6 < 0.99 < result.evidence.inputs.auroc.value
    first, second, *_ = answer(result)
    assert first.startswith("Consistent with acquisition shift: B is blurrier (σ 1.4 px)")
    assert "the images look alike" in second and "B calls more cases positive" in second
    assert "embedding" not in str(result)


def test_the_repeated_diagnosis_keeps_the_corrected_cases(graded):
    (a, b), result = graded
    fitted = result.harmonised.fitted
    assert fitted.b is b and result.fitted.a is a
    assert fitted.a.X["embedding 20"].mean() == pytest.approx(b.X["embedding 20"].mean(), rel=0.03)
    assert (np.r_[a.y, b.y][fitted.order] == fitted.held_out.y).all()


def test_the_json_has_the_difference_and_fits_the_schema(graded):
    found = graded[1].to_dict()
    jsonschema.validate(found, json.loads(schema()))
    assert found["scanner"]["difference"]["blur"] == pytest.approx(1.4, abs=0.05)
    assert (found["scanner"]["changed"], found["conditional"], found["columns"]) == (["a"], None, [])


def test_exchanging_and_shuffling_the_domains_keeps_the_verdict(graded):
    def backwards(one):
        return replace(one, X=one.X[::-1], y=one.y[::-1], pictures=InMemory(one.pictures.stack[::-1]))

    (a, b), result = graded
    mirrored = compare(backwards(b), backwards(a))
    assert mirrored.scanner.match.b == result.scanner.match.a
    assert (mirrored.harmonised.verdict, mirrored.annotation.kind) == ("annotation", "lower")


def test_the_correction_leaves_the_case_mix(site):
    result = compare(site("A"), site("B", older, mean=0.7))
    assert (result.verdict, result.harmonised.verdict) == ("recoverable_acquisition", "prevalence")


def test_no_grading_is_claimed_where_the_match_would_erase_the_case_mix(site):
    """Severity shows only as brightness, so sicker patients look just like a brighter scanner."""
    drawing = {"glow": 15, "growth": 0}
    result = compare(site("A", **drawing), site("B", older, mean=0.7, **drawing))
    assert result.scanner.gap.found == "higher"  # what the matched pictures would have made us say
    assert (result.scanner.outcome, result.annotation.status) == ("case_mix", "not_identifiable")


def test_what_no_physics_explains_leaves_wide_bounds(site):
    result = compare(site("A"), site("B", masked))
    found = result.to_dict()
    jsonschema.validate(found, json.loads(schema()))
    assert (found["verdict"], found["harmonised"]) == ("nonrecoverable_acquisition", None)
    assert (found["annotation"]["status"], found["annotation"]["low"]) == ("not_identifiable", None)
    assert found["conditional"]["low"] == result.evidence.gap.model.low > found["bounds"]["low"]
    assert found["bounds"]["low"] < 0 < found["bounds"]["high"]  # the graders agree
    assert "didn't matter" not in str(result)


def test_tables_have_a_conditional_gap_too():
    rng = np.random.default_rng(1)
    a, b = draw(REFERENCE, 2000, rng), draw(REFERENCE, 2000, rng)
    a["x"], b["x"] = rng.normal(size=2000), rng.normal(3, 1, 2000)  # it differs, and shows nothing
    result = annoshift.diagnose(a, b, label="label", harmonise=False)
    found = result.to_dict()
    assert (found["annotation"]["status"], found["scanner"]) == ("not_identifiable", None)
    assert found["conditional"]["low"] < 0 < found["conditional"]["high"]
    assert found["bounds"]["low"] < found["conditional"]["low"]
    assert "didn't matter" not in str(result)


@pytest.mark.parametrize("outcome", ["corrected", "overfitted", "signal_lost"])
def test_a_correction_must_keep_the_signal_and_leave_the_classifier_at_chance(outcome, graded):
    (a, b), result = graded
    fitted, held_out = result.fitted, result.harmonised.fitted.held_out
    before = gather(replace(held_out, domain=fitted.held_out.domain), Rules())
    noise = np.random.default_rng(0).uniform(size=len(held_out.y))
    spoiled = {
        "corrected": {},
        "overfitted": {"domain": 0.2 + 0.6 * noise - 0.15 * held_out.in_b},
        "signal_lost": {"by_a": (held_out.by_a + 2 * noise) / 3},
    }[outcome]
    pixels = np.concatenate([a.pictures.stack, b.pictures.stack])[fitted.order]
    after = gather(replace(held_out, **spoiled), Rules())
    settled = judge(before, result.scanner.match, after, ("A", "B"), pixels.__getitem__)
    assert settled.scanner.outcome == outcome
    assert (settled.annotation.status == "detected") == (outcome == "corrected")


def test_a_mean_of_few_patients_is_shown_only_on_request(graded):
    (a, b), result = graded
    fitted = result.fitted
    few = gather(replace(fitted.held_out, groups=np.arange(2 * ROWS) % 10), Rules())
    pixels = np.concatenate([a.pictures.stack, b.pictures.stack])[fitted.order]
    hidden, shown = (
        judge(few, result.scanner.match, None, ("A", "B"), pixels.__getitem__, show_images=show).scanner
        for show in (False, True)
    )
    assert all(view.mean is None and view.examples is None for view in (*hidden.before, *hidden.after))
    assert shown.before[0].mean.shape == (48, 48) and len(shown.before[0].examples) == 3
    assert result.scanner.before[0].mean.mean() == pytest.approx(a.pictures.stack.mean(), abs=1.5)


@pytest.mark.parametrize("why", ["not asked", "tiny"])
def test_where_no_correction_is_tried(why, graded):
    change = {
        "not asked": lambda one: one,
        "tiny": lambda one: replace(one, pictures=InMemory(one.pictures.stack[:, :16, :16])),
    }[why]
    result = compare(*map(change, graded[0]), harmonise=why != "not asked")
    assert (result.verdict, result.scanner) == ("acquisition", None)
    assert ("Conditional: if the scanners didn't matter" in str(result)) == (why == "tiny")
    assert any("No correction was tried" in text for text in result.warnings) == (why != "not asked")


def test_declared_case_mix_columns_are_kept_through_the_correction_and_listed_alone(graded):
    rng = np.random.default_rng(5)
    a, b = (
        replace(one, X=one.X.assign(age=rng.normal(mean, 10, ROWS)))
        for one, mean in zip(graded[0], (60, 68), strict=True)
    )
    result = compare(a, b, case_mix=("age",))
    assert [column.name for column in result.columns] == ["age"]
    assert result.harmonised.fitted.a.X["age"].equals(a.X["age"])
    assert result.annotation.status == "detected"

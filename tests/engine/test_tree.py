"""The decision tree, on evidence that is made up: a row for each reading that it should give."""

from dataclasses import replace

import pytest

from annoshift.core.evidence import Allowance, Estimate, Evidence, Gap, Inputs, Labels, Paired, Part, Severity
from annoshift.core.result import Annotation, Reread
from annoshift.engine.verdict.tree import decide


def about(value, half=0.02):
    return Estimate(value, value - half, value + half)


NARROW = Gap(0.0, 0.0, -0.02, 0.02, None, 0.1)
WIDE = Gap(0.0, 0.0, -0.2, 0.2, None, 0.1)
HIGHER = Gap(0.2, 0.2, 0.1, 0.3, "higher", 0.1)
LOWER = Gap(-0.2, -0.2, -0.3, -0.1, "lower", 0.1)
WITHHELD = replace(HIGHER, low=0.0, found=None, withheld=True, shares="other")
OFFSET = replace(WITHHELD, shares="same")
PAIRS = Paired(50, None, ())
FLAGS = ("mean_moved", "spread_moved", "apart", "alike", "inverted")
SWAP, SCATTER = (("x", "y"), ("y", "x")), (("x", "y"), ("x", "z"))


def parts(*gaps):
    return tuple(Part(f"{at}|{at + 1}", (), gap) for at, gap in enumerate(gaps))


def evidence(gap=NARROW, facts="", **more):
    """Two sites that are alike, but for the `facts`."""
    facts, zero = facts.split(), about(0)
    flags = {name: name in facts for name in FLAGS}
    noisier = "b" if "noisier" in facts else None
    severity = Severity(
        0.9, zero, zero, None, noisier=noisier, erasing_offset=None, curve_a=(), curve_b=(), **flags
    )
    inputs = Inputs(about(0.7 if "told_apart" in facts else 0.5), about(0.5), zero, "unexplained" in facts)
    labels = Labels({}, {}, None, None, None if "classes" in facts else zero, "shares_differ" in facts)
    allowance = Allowance(0.0, 0.2 * ("allowance" in facts), blind="blind" in facts)
    given = {"inputs": inputs, "severity": severity, "same_instruments": "vouched" in facts} | more
    return Evidence(labels, gap=gap, allowance=allowance, **given)


def read(direct, **more):
    before = Annotation("not_detected", None, None, None, "rate", "model")
    more = {"case_mix": about(0), "disagreement": about(0.2)} | more
    return Reread("open", 100, 100, 100, True, "no_shift", before, None, direct=direct, **more)


def words(decision):
    return " ".join(filter(None, [decision.verdict, decision.status, decision.kind, decision.reason]))


BY_THE_MODEL = [
    (evidence(), "no_shift not_detected"),
    (evidence(inputs=None), "no_shift not_detected"),
    (evidence(WIDE), "inconclusive not_detected too_wide"),
    (evidence(NARROW, "shares_differ"), "inconclusive not_detected shares_unexplained"),
    (evidence(None), "inconclusive not_identifiable few_rows"),
    (evidence(HIGHER, lacking="weak_model"), "inconclusive not_identifiable weak_model"),
    (evidence(HIGHER), "annotation detected higher"),
    (evidence(LOWER), "annotation detected lower"),
    (evidence(HIGHER, "classes"), "annotation detected different"),
    (evidence(WITHHELD), "inconclusive not_detected too_wide"),
    # The case mix has moved.
    (evidence(NARROW, "mean_moved"), "prevalence not_detected"),
    (evidence(NARROW, "spread_moved"), "prevalence not_detected"),
    (evidence(NARROW, "unexplained vouched"), "prevalence not_detected"),
    (evidence(HIGHER, "mean_moved"), "prevalence_and_annotation detected higher"),
    (evidence(OFFSET, "mean_moved"), "acquisition not_identifiable score_offset"),
    (evidence(OFFSET, "mean_moved apart"), "acquisition not_identifiable score_offset"),
    (evidence(WITHHELD, "mean_moved"), "inconclusive not_identifiable gap_without_shares"),
    (evidence(WITHHELD, "spread_moved"), "inconclusive not_identifiable gap_with_spread"),
    (evidence(HIGHER, "mean_moved apart"), "inconclusive not_identifiable gap_with_spread"),
    # The inputs differ by more than that.
    (evidence(HIGHER, "unexplained"), "acquisition detected higher inputs_differ"),
    (evidence(NARROW, "unexplained"), "acquisition not_detected inputs_differ"),
    (evidence(WIDE, "unexplained"), "acquisition not_identifiable inputs_differ"),
    (evidence(NARROW, "unexplained blind"), "acquisition not_identifiable inputs_differ"),
    (evidence(NARROW, "unexplained inverted"), "acquisition not_identifiable inputs_differ"),
    (evidence(HIGHER, "unexplained inverted"), "acquisition detected different inputs_differ"),
    # One side's labels follow the score less well.
    (evidence(NARROW, "noisier alike"), "annotation detected noisier"),
    (evidence(HIGHER, "noisier alike"), "annotation detected higher"),
    (evidence(NARROW, "noisier"), "inconclusive not_identifiable labels_or_inputs_noisier"),
    (evidence(NARROW, "noisier alike allowance"), "inconclusive not_identifiable labels_or_inputs_noisier"),
    (evidence(NARROW, "inverted alike allowance"), "annotation detected different"),
    (evidence(HIGHER, "inverted"), "annotation detected different"),
    (evidence(NARROW, "noisier alike", exchanged=SWAP), "annotation detected different"),
    (evidence(NARROW, "noisier alike", exchanged=SCATTER), "annotation detected noisier"),
    # A boundary shows what the total doesn't.
    (evidence(NARROW, parts=parts(NARROW, LOWER)), "annotation detected lower"),
    (evidence(NARROW, parts=parts(HIGHER, LOWER)), "annotation detected different"),
    (evidence(NARROW, parts=parts(WIDE)), "no_shift not_detected"),
    (evidence(NARROW, parts=parts(WITHHELD)), "no_shift not_detected"),
    (evidence(WITHHELD, parts=parts(HIGHER)), "annotation detected higher"),
    (evidence(NARROW, "mean_moved", parts=parts(HIGHER)), "prevalence_and_annotation detected higher"),
    (evidence(OFFSET, "mean_moved", parts=parts(HIGHER)), "acquisition not_identifiable score_offset"),
    (evidence(NARROW, "mean_moved", parts=parts(OFFSET)), "acquisition not_identifiable score_offset"),
    # So does a subgroup.
    (evidence(in_subgroups=True), "annotation detected different"),
    (evidence(HIGHER, in_subgroups=True), "annotation detected higher"),
    (evidence(NARROW, "mean_moved", in_subgroups=True), "prevalence_and_annotation detected different"),
    (evidence(WIDE, "unexplained", in_subgroups=True), "acquisition detected different inputs_differ"),
    # Both labelled the same cases.
    (evidence(paired=PAIRS, severity=None), "no_shift not_detected"),
    (evidence(NARROW, "shares_differ", paired=PAIRS), "no_shift not_detected"),
    (evidence(HIGHER, "mean_moved inverted", paired=PAIRS), "annotation detected higher"),
    (evidence(paired=replace(PAIRS, opposed=True)), "annotation detected different"),
    (evidence(NARROW, "mean_moved", paired=PAIRS), "acquisition not_detected inputs_differ"),
    (evidence(NARROW, "unexplained", paired=PAIRS), "acquisition not_detected inputs_differ"),
    (evidence(NARROW, "noisier alike", paired=PAIRS), "annotation detected noisier"),
    (evidence(NARROW, "noisier", paired=PAIRS), "no_shift not_detected"),
]

NOISY, NOISY_INPUTS = evidence(NARROW, "noisier alike"), evidence(NARROW, "noisier")
AFTER_REREADS = [  # with what they did to the verdict, or None where the model's stands
    (evidence(HIGHER), read(None), "annotation detected higher", None),
    (evidence(HIGHER), read(HIGHER), "annotation detected higher", "confirmed"),
    (evidence(HIGHER), read(LOWER), "annotation detected lower", "overturned"),
    (evidence(HIGHER), read(WIDE), "annotation detected higher", None),
    (evidence(HIGHER), read(WIDE, leans_away=True), "inconclusive not_detected too_wide", "open"),
    (evidence(HIGHER), read(WIDE, conflict=True), "inconclusive not_detected too_wide", "overturned"),
    (evidence(HIGHER), read(NARROW, conflict=True), "no_shift not_detected", "overturned"),
    (
        evidence(HIGHER, "told_apart"),
        read(NARROW, conflict=True),
        "inconclusive not_detected too_wide",
        "overturned",
    ),
    (
        evidence(HIGHER, "shares_differ"),
        read(NARROW, conflict=True),
        "inconclusive not_detected shares_unexplained",
        "overturned",
    ),
    (
        evidence(HIGHER),
        read(NARROW, conflict=True, mix_differs=True),
        "prevalence not_detected",
        "overturned",
    ),
    (
        evidence(HIGHER),
        read(HIGHER, mix_differs=True),
        "prevalence_and_annotation detected higher",
        "overturned",
    ),
    (evidence(HIGHER, "mean_moved"), read(HIGHER), "prevalence_and_annotation detected higher", "confirmed"),
    (
        evidence(HIGHER, "mean_moved"),
        read(NARROW, conflict=True),
        "acquisition not_detected score_offset",
        "overturned",
    ),
    (
        evidence(HIGHER, "mean_moved vouched"),
        read(NARROW, conflict=True),
        "inconclusive not_detected too_wide",
        "overturned",
    ),
    (evidence(NARROW, "mean_moved"), read(HIGHER, conflict=True), "annotation detected higher", "overturned"),
    (
        evidence(NARROW, "spread_moved"),
        read(HIGHER),
        "prevalence_and_annotation detected higher",
        "overturned",
    ),
    (evidence(NARROW, "mean_moved"), read(WIDE), "prevalence not_detected", "open"),
    (evidence(), read(WIDE), "no_shift not_detected", None),
    (evidence(NARROW, "told_apart"), read(NARROW), "no_shift not_detected", "confirmed"),
    (evidence(), read(WIDE, conflict=True), "inconclusive not_detected too_wide", "overturned"),
    (evidence(WIDE), read(WIDE), "inconclusive not_detected too_wide", "open"),
    (evidence(WIDE), read(NARROW), "no_shift not_detected", "resolved"),
    (evidence(WIDE), read(HIGHER, case_mix=None), "annotation detected different", "resolved"),
    (evidence(WIDE), read(NARROW, parts=parts(HIGHER, LOWER)), "annotation detected different", "resolved"),
    (evidence(WIDE), read(NARROW, opposed=True), "annotation detected different", "resolved"),
    (evidence(WIDE), read(NARROW, in_subgroups=True), "annotation detected different", "resolved"),
    (evidence(WIDE, "unexplained"), read(WIDE), "acquisition not_detected inputs_differ", "open"),
    (evidence(WIDE, "unexplained"), read(HIGHER), "acquisition detected higher inputs_differ", "resolved"),
    (evidence(None, "unexplained"), read(WIDE), "acquisition not_detected inputs_differ", "resolved"),
    (evidence(OFFSET, "mean_moved"), read(NARROW), "acquisition not_detected score_offset", "resolved"),
    (evidence(OFFSET, "mean_moved"), read(HIGHER), "prevalence_and_annotation detected higher", "resolved"),
    (
        evidence(WITHHELD, "spread_moved"),
        read(NARROW),
        "inconclusive not_detected gap_with_spread",
        "resolved",
    ),
    (NOISY, read(NARROW), "annotation detected noisier", None),
    (NOISY, read(HIGHER), "annotation detected noisier", "confirmed"),
    (NOISY, read(NARROW, disagreement=about(0.02)), "no_shift not_detected", "overturned"),
    (NOISY, read(NARROW, control_disagreement=about(0.2)), "no_shift not_detected", "overturned"),
    (NOISY, read(NARROW, control_disagreement=about(0.1)), "annotation detected noisier", None),
    (
        NOISY_INPUTS,
        read(NARROW, disagreement=about(0.02)),
        "acquisition not_detected inputs_differ",
        "resolved",
    ),
    (NOISY_INPUTS, read(WIDE), "inconclusive not_detected labels_or_inputs_noisier", "open"),
]


@pytest.mark.parametrize(("found", "expected"), BY_THE_MODEL)
def test_the_models_reading(found, expected):
    assert words(decide(found)) == expected


@pytest.mark.parametrize(("found", "reread", "expected", "outcome"), AFTER_REREADS)
def test_the_reading_after_rereads(found, reread, expected, outcome):
    decision = decide(found, reread=reread)
    assert (words(decision), decision.outcome) == (expected, outcome)


@pytest.mark.parametrize(
    ("search", "verdict", "last"),
    [("found", "recoverable_acquisition", "correction"), ("none", "nonrecoverable_acquisition", "gap")],
)
def test_a_correction_leaves_the_gap_to_the_repeated_diagnosis(search, verdict, last):
    decision = decide(evidence(WIDE, "unexplained"), search)
    assert (decision.verdict, decision.path[-1][0]) == (verdict, last)

"""Every decision that the verdict code can make has a path in the flowchart, and words."""

from dataclasses import replace
from itertools import product
from typing import get_args

import pytest
from matplotlib.colors import to_hex

from annoshift.core.evidence import Paired
from annoshift.core.verdicts import Reason, Search, Verdict
from annoshift.engine.verdict.tree import decide
from annoshift.questions.diagnose.figures import flowchart
from annoshift.questions.diagnose.prose.flowchart import Leaf, route, tree
from annoshift.questions.diagnose.prose.readings import assumptions, rivals
from annoshift.report.figures.style import BLUE
from tests.helpers import answer, brief, methods

EITHER = (False, True)
SHARES = ("agree", "same", "other")


def every_evidence(real):
    severities = [
        replace(real.severity, mean_moved=m, spread_moved=s, alike=a, noisier=n, inverted=i)
        for m, s, a, n, i in product(EITHER, EITHER, EITHER, (None, "b"), EITHER)
    ]
    gaps = [
        replace(real.gap, found=found, withheld=withheld, tolerance=tolerance, shares=shares)
        for found, withheld, shares in (("higher", False, "agree"), *product([None], EITHER, SHARES))
        for tolerance in (0.0, 1.0)
    ]
    inputs = [None, *(replace(real.inputs, unexplained=flag) for flag in EITHER)]
    labels = [replace(real.labels, differ=flag) for flag in EITHER]
    pairs = [None, *(Paired(50, None, ((20, 5), (5, 20)), flag) for flag in EITHER)]
    for severity, gap, seen, shares, paired in product(severities, gaps, inputs, labels, pairs):
        if not (gap.found and severity.spread_moved and paired is None):  # the bounds then reach zero
            evidence = replace(real, severity=severity, gap=gap, inputs=seen, labels=shares, paired=paired)
            yield from (replace(evidence, same_instruments=flag and not paired) for flag in EITHER)
    for lacking, paired in product(("few_rows", "weak_model"), pairs):
        yield replace(real, lacking=lacking, paired=paired)


@pytest.fixture(scope="module")
def every_result(result_of):
    real, found = result_of("annotation"), {}
    for evidence, search in product(every_evidence(real.evidence), get_args(Search)):
        found.setdefault((decide(evidence, search), evidence.paired is None), evidence)
    results = []
    for (decision, _), evidence in found.items():
        annotation = replace(real.annotation, status=decision.status, kind=decision.kind)
        if decision.status == "not_identifiable":
            annotation = replace(annotation, low=None, high=None)
        said = {"verdict": decision.verdict, "path": decision.path, "reason": decision.reason}
        results.append(replace(real, **said, annotation=annotation, evidence=evidence))
    assert {result.verdict for result in results} == set(get_args(Verdict))
    assert {result.reason for result in results} == {None, *get_args(Reason)}
    return results


def leaves(node):
    return [node] if isinstance(node, Leaf) else [leaf for b in node.branches for leaf in leaves(b.then)]


def test_each_path_ends_at_its_verdict_and_no_end_is_unreachable(every_result):
    reached = {False: set(), True: set()}
    for result in every_result:
        paired = result.evidence.paired is not None
        root = tree(result.path, paired=paired)
        taken = route(root, result.path)
        assert taken, result.path
        end = taken[-1][1].then
        reached[paired].add(leaves(root).index(end))
        if result.reason == "score_offset":  # one end, whether or not a correction was sought
            assert "acquisition" in end.verdict
        else:
            assert end.verdict == result.verdict
    for paired, ends in reached.items():
        assert len(ends) == len(leaves(tree((), paired=paired)))


def test_each_decision_has_its_own_words(every_result):
    inconclusive = {}
    for result in every_result:
        lines = answer(result)
        assert len(lines) <= 6
        assert all(vars(brief(result)).values()) and methods(result)
        assert rivals(result) and assumptions(result)
        assert (" may be " in lines[1]) == (result.annotation.status == "not_identifiable")
        assert not result.undecided or "can't be told" in lines[0] or lines[0].startswith("Inconclusive")
        assert ("annotation shift" in lines[0]) == (result.annotation.status == "detected")
        if result.verdict == "inconclusive":
            inconclusive[result.reason] = lines[0]
        if result.verdict == "prevalence":
            assert ("is not ruled out" if result.undecided else "is small") in lines[1]
        if result.verdict == "prevalence_and_annotation" and not result.evidence.same_instruments:
            assert any("scanner offset" in line and " SD " in line for line in lines)
    assert len(set(inconclusive.values())) == len(inconclusive)
    assert not any("several causes" in line for line in inconclusive.values())


def test_the_drawing_marks_the_verdict_and_its_text_fits(result_of):
    figure = flowchart.draw(result_of("prevalence_and_annotation").path)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    inside = [text for text in axes.texts if text.get_ha() == "center"]
    for box, text in zip(axes.patches, inside, strict=True):
        assert all(box.get_window_extent().contains(*corner) for corner in text.get_window_extent().corners())
    marked = [
        t.get_text() for b, t in zip(axes.patches, inside, strict=True) if to_hex(b.get_facecolor()) == BLUE
    ]
    assert marked == ["Prevalence and annotation shift"]

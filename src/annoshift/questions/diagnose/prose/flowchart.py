"""The questions that `verdict.decide` asks, as a tree in plain words."""

from __future__ import annotations

from dataclasses import dataclass

from annoshift.core.verdicts import Path, Question, Verdict
from annoshift.questions.diagnose.prose.terms import TITLES

# The answers with which a path passes the question about the inputs.
_PASSED = {"no": "no", "unchecked": "not checked", "patients": "yes, but measured alike"}


@dataclass(frozen=True, eq=False)
class Leaf:
    verdict: Verdict
    wording: str = ""

    @property
    def text(self) -> str:
        return self.wording or TITLES[self.verdict]


@dataclass(frozen=True, eq=False)
class Branch:
    """An answer. `recorded` lists each way in which a result's path may hold it."""

    text: str
    recorded: tuple[Path, ...]
    then: Node | Leaf


@dataclass(frozen=True, eq=False)
class Node:
    text: str
    branches: tuple[Branch, ...]


def _ask(question: Question, text: str, *answers: tuple[str, str, Node | Leaf]) -> Node:
    """Each answer is its wording, its codes in a path (by spaces), and what follows."""
    return Node(
        text,
        tuple(
            Branch(wording, tuple(((question, code),) for code in codes.split()), then)
            for wording, codes, then in answers
        ),
    )


def _either(question: Question, text: str, *, yes: Node | Leaf, no: Node | Leaf) -> Node:
    return _ask(question, text, ("yes", "yes", yes), ("no", "no", no))


def _check(text: str, recorded: Path, *, yes: Leaf, no: Node, passed: Path = ()) -> Node:
    """A question that a path holds as `recorded` if the answer is yes, and else as `passed`."""
    return Node(text, (Branch("yes", (recorded,), yes), Branch("no", (passed,), no)))


def _precise() -> Node:
    text = "Precise enough to\nrule a shift out?"
    return _either("precise", text, yes=Leaf("no_shift"), no=Leaf("inconclusive"))


def _severity() -> Node:
    gap, shares = "Is there a\nlabelling gap?", "Do the label shares\nbear it out?"
    moved = _ask(
        "shares",
        shares,
        ("yes", "agree", Leaf("prevalence_and_annotation")),
        ("they are equal", "same", Leaf("nonrecoverable_acquisition", "Inputs differ: an offset")),
        ("no", "other", Leaf("inconclusive")),
    )
    return _ask(
        "severity",
        "Has the case mix\nmoved?",
        ("no", "no", _either("gap", gap, yes=Leaf("annotation"), no=_precise())),
        ("yes", "mean", _either("gap", gap, yes=moved, no=Leaf("prevalence"))),
        ("its range", "spread", _either("gap", gap, yes=Leaf("inconclusive"), no=Leaf("prevalence"))),
    )


def _unpaired(passed: str) -> Node:
    def then_gap(verdict: Verdict) -> Node:
        claimed = Leaf(verdict, "Annotation shift; inputs differ too")
        return _either("gap", "Is there a labelling\ngap even so?", yes=claimed, no=Leaf(verdict))

    correction = _ask(
        "correction",
        "Does a correction\nremove that?",
        ("yes: diagnose again", "found", Leaf("recoverable_acquisition")),
        ("no", "none", then_gap("nonrecoverable_acquisition")),
        ("not tried", "not_tried", then_gap("acquisition")),
    )
    noisier = Leaf("annotation", "Annotation shift: noisier or swapped")
    alike = _either("alike", "Are the inputs\notherwise alike?", yes=noisier, no=Leaf("inconclusive"))
    agreement = _either(
        "agreement", "Do one side's labels fit\nthe inputs less well?", yes=alike, no=_severity()
    )
    inputs = _ask(
        "unexplained",
        "Do inputs differ more\nthan severity explains?",
        ("yes", "yes", correction),
        (_PASSED[passed], passed, agreement),
    )
    enough = "Enough cases, and inputs\nthat predict the label?"
    return _ask("enough", enough, ("no", "no", Leaf("inconclusive")), ("yes", "yes", inputs))


def _paired() -> Node:
    noisier = _check(
        "Do one side's labels fit\nthe inputs less well?",
        (("agreement", "yes"), ("alike", "yes")),
        yes=Leaf("annotation", "Annotation shift: noisier"),
        no=_precise(),
        passed=(("gap", "no"),),
    )
    inputs = _check(
        "Do the same cases\nhave other inputs?",
        (("unexplained", "yes"), ("correction", "not_tried")),
        yes=Leaf("acquisition"),
        no=noisier,
    )
    gap = _check("Is there a\nlabelling gap?", (("gap", "yes"),), yes=Leaf("annotation"), no=inputs)
    swapped = Leaf("annotation", "Annotation shift: swapped")
    opposed = _check("Do the labels run\nopposite ways?", (("agreement", "yes"),), yes=swapped, no=gap)
    return _ask("enough", "Enough cases?", ("no", "no", Leaf("inconclusive")), ("yes", "yes", opposed))


def tree(path: Path, *, paired: bool) -> Node:
    """The questions among which a path runs."""
    passed = next((code for code in _PASSED if ("unexplained", code) in path), "no")
    return _paired() if paired else _unpaired(passed)


def route(node: Node | Leaf, path: Path) -> list[tuple[Node, Branch]] | None:
    """Each question on the path with its answer, or None if the path isn't one of this tree's."""
    if isinstance(node, Leaf):
        return None if path else []
    for branch in node.branches:
        for steps in branch.recorded:
            if path[: len(steps)] == steps and (rest := route(branch.then, path[len(steps) :])) is not None:
                return [(node, branch), *rest]
    return None

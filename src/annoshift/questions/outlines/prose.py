"""What a comparison of outlines says, in words."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from annoshift.core.result import Reread, Result
from annoshift.labels.outlines import SURFACE_DISTANCE
from annoshift.questions.diagnose.prose.scanner_words import describe
from annoshift.questions.outlines.records import Finding, OutlineResults
from annoshift.report import repeat
from annoshift.report.model import POINTS, Brief, Step
from annoshift.report.terms import called, confidence, fixed, joined, raised, span
from annoshift.util.version import VERSION
from annoshift.util.words import among, count, listing, short

WORDS = {
    "Found": "Whether anything at all was outlined in a case. An empty mask is a miss.",
    "Count": "How many separate lesions were outlined in a case.",
    "Size": "The area or volume within the outlines. On shared images, only of the lesions that both drew.",
    "Gap": "How much more someone outlines than the standard would, on the same cases.",
    "Dice": "Twice the overlap of two outlines, over the sum of their sizes: 1 is the same, 0 is apart.",
    "Surface distance": f"The {SURFACE_DISTANCE}: 95% of both edges lie this near to the other edge.",
    **POINTS,
}
_DOES: dict[tuple[str, str | None], tuple[str, str]] = {
    ("found", "higher"): ("outline", "more cases"),
    ("found", "lower"): ("outline", "fewer cases"),
    ("count", "higher"): ("outline", "more lesions"),
    ("count", "lower"): ("outline", "fewer lesions"),
    ("size", "higher"): ("draw", "larger outlines"),
    ("size", "lower"): ("draw", "smaller outlines"),
}
TOPICS = {"found": "the cases outlined", "count": "the number of lesions", "size": "the outlines' size"}
_WHY = {
    "few_cases": "too few patients bear on it",
    "volumes": "the model judges flat outlines, and not volumes",
    "images_differ": "the sites' images differ in a way that wasn't corrected, which would pass for a gap",
    "head_fails_there": "what the model learns from one site's outlines doesn't carry over to the other's",
    "weak_head": "the model can't see where the lesions end",
    "no_model": "no model could predict it from the images",
    None: "a gap that matters isn't ruled out",
}
_MOST_NAMED = 3
_FOR_SIZE, _FOR_FOUND = 80, 200  # cases to re-read


def shown(gap: str, value: float) -> float:
    """In points, in lesions a case, or in percent of the size."""
    return {"found": 100 * value, "count": value, "size": 100 * math.expm1(min(value, 10))}[gap]


def amount(own: Finding) -> str:
    """Such as `+7.3% (+5.9 to +8.7)`."""
    if own.estimate is None:
        return "-"
    value, low, high = (shown(own.gap, x) for x in (own.estimate.value, own.estimate.low, own.estimate.high))
    decimals = 2 if own.gap == "count" else int(max(abs(low), abs(high)) < 20)
    value_text, *ends = (fixed(x, decimals, signed=True) for x in (value, low, high))
    if 0 in (round(low, decimals), round(high, decimals)) and own.kind:
        ends = span(low, high, most_decimals=decimals).split(" to ")
    unit = {"found": " points", "count": " a case", "size": "%"}[own.gap]
    return f"{value_text}{unit} ({ends[0]} to {ends[1]})"


def direction(own: Finding) -> str | None:
    """Which way a gap that stands out lies, if its interval says so."""
    if not (own.kind and own.estimate) or own.estimate.low <= 0 <= own.estimate.high:
        return None
    return "higher" if own.estimate.low > 0 else "lower"


def reading(own: Finding) -> str:
    """A word or two, for a table."""
    if own.obstacle == "constant":
        return "nothing to compare"
    if own.undecided:
        return "can't tell"
    words = (
        {"higher": "larger", "lower": "smaller"}
        if own.gap == "size"
        else {"higher": "more", "lower": "fewer"}
    )
    word = words.get(direction(own) or "") or ("differs" if own.kind else "alike")
    return word + " (suggested)" * (not own.measured)


class Wording:
    """Of the whole result, or of only one `gap` or `name`."""

    def __init__(self, result: OutlineResults, gap: str | None = None, name: str | None = None) -> None:
        self.result, self.gap = result, gap
        self.findings = [
            own for own in result.findings if gap in (None, own.gap) and name in (None, own.name)
        ]
        self.claims = [own for own in self.findings if own.kind]
        self.open = [own for own in self.findings if own.undecided]
        self.poor = [] if gap else result.agree_poorly
        self.undecided = not self.claims and bool(self.open or self.poor)
        self.compared = list(dict.fromkeys(own.name for own in self.findings))
        self.noun = "rater" if result.of_raters else "domain"
        self.extent = "volume" if result.volumes else "area"

    def name(self, name: str) -> str:
        if self.result.of_raters and name.isdecimal():
            return f"rater {short(name)}"
        own = among(name, self.result.drawn)
        return short(own) if self.result.of_raters else called(own)

    def _names(self, findings: Iterable[Finding]) -> str:
        return listing(dict.fromkeys(self.name(own.name) for own in findings), _MOST_NAMED, quoted=False)

    @cached_property
    def standard(self) -> str:
        if not self.result.of_raters:
            return self.name(next(iter(self.result.drawn)))
        reference = self.result.outlines["size"].reference
        return (
            "the panel"
            if isinstance(reference, tuple)
            else self.name(reference)
            if reference
            else "the average rater"
        )

    @cached_property
    def reread(self) -> Reread | None:
        """Of two domains: the re-reads, by the gap that has most."""
        shapes = [own for gap, own in self.result.outlines.items() if self.gap in (None, gap)]
        found = (own.reread for own in shapes if isinstance(own, Result) and own.reread)
        return max(found, key=lambda own: own.cases, default=None)

    @property
    def who(self) -> str:
        return (
            self.name(self.compared[0])
            if len(self.compared) == 1
            else f"the {len(self.compared)} {self.noun}s"
        )

    def verdict(self) -> str:
        if self.claims:
            return "Outlines differ" + " (suggested)" * (not any(own.measured for own in self.claims))
        if self.undecided:
            return "Poor agreement" if self.poor else "Can't tell"
        return "Outlines alike" + " (suggested)" * self._modelled

    @property
    def _modelled(self) -> bool:
        return any(own.estimate and not own.measured for own in self.findings)

    def brief(self) -> Brief:
        return Brief(self._what(), self._how_much(), self._how_sure(), self._action())

    def _what(self) -> str:
        result, single = self.result, len(self.compared) == 1
        if self.claims:
            return joined(*(self._claimed(measured=measured) for measured in (True, False)))
        if self.poor:
            dice = min(result.drawn[name].dice or 0 for name in self.poor)
            return f"No gap is shown, but the outlines often lie in different places: Dice is {dice:.2f}."
        if all(own.obstacle == "constant" for own in self.findings):
            return "Every case of both sites has the same number, so there is nothing to compare."
        verb, told = (
            "outlines" if single else "outline",
            [own for own in self.findings if own.obstacle != "constant"],
        )
        topics = dict.fromkeys(TOPICS[own.gap] for own in (self.open or told))
        limit = f" in {listing(topics, quoted=False)}" * bool(
            self.gap or len(self.open or told) < len(self.findings)
        )
        if self.undecided:
            return f"These data can't tell whether {self.who} {verb} as {self.standard} does{limit}."
        start = (
            f"The model suggests that {self.who}"
            if self._modelled
            else raised(self.who)
            if not single
            else self.who
        )
        return f"{start} {verb} as {self.standard} does{limit}, to within {result.tolerance:.0%}."

    def _claimed(self, *, measured: bool) -> str:
        """One sentence for the gaps that are measured, or for those that are suggested."""
        alike: dict[tuple[str, str | None], list[Finding]] = {}
        for own in self.claims:
            if own.measured == measured:
                alike.setdefault((own.gap, direction(own)), []).append(own)
        does: dict[str, list[str]] = {}  # by who does it
        for (gap, way), each in alike.items():
            verb, what = _DOES.get((gap, way), ("differ", f"case by case in {TOPICS[gap]}"))
            does.setdefault(self._names(each), []).append(f"{verb}{'s' * (len(each) == 1)} {what}")
        said = "; ".join(f"{who} {listing(own, quoted=False)}" for who, own in does.items())
        if not said:
            return ""
        if len(does) == 1 and all(way for _, way in alike):
            return f"{'The model suggests that ' * (not measured)}{said} than {self.standard}."
        return f"Against {self.standard}, {'the model suggests that ' * (not measured)}{said}."

    def lines(self) -> list[str]:
        """The answer without its next step, which depends on the other gaps too."""
        constant = all(own.obstacle == "constant" for own in self.findings)
        return [self._what()] if constant else [self._what(), self._how_much(), self._how_sure()]

    def _how_much(self) -> str:
        findings, single = self.findings, len(self.compared) == 1
        if single:
            listed = [own for own in findings if own.estimate]
        else:
            listed = [own for own in self.claims or self.open or findings if own.estimate]
            listed = sorted(listed, key=_reach, reverse=True)[: _MOST_NAMED if self.claims else 1]
        if not listed:
            return "No gap can be estimated. What each drew is listed below, but it follows their cases too."
        topics = {"found": "cases outlined", "count": "lesions", "size": self.extent}
        said = [
            f"{'' if single else self.name(own.name) + ', '}{topics[own.gap]} {amount(own)}" for own in listed
        ]
        start = (
            "Gaps"
            if single or len(listed) == len(self.claims)
            else f"The widest gap{'s' * (len(listed) > 1)}"
        )
        within = f" That is within the tolerance of {self.result.tolerance:.0%}." * self._slight
        return f"{start} against {self.standard}: {'; '.join(said)}.{within}"

    @property
    def _slight(self) -> bool:
        """Whether there are gaps, and each is shown to be too small to matter."""
        return bool(self.claims) and all(direction(own) and _reach(own) <= 1 for own in self.claims)

    def _how_sure(self) -> str:
        result, reread = self.result, self.reread
        if result.shared:
            level = confidence(result.settings["rules"]["confidence_level"])
            basis = f"This is measured on shared images, and the {level} intervals hold together."
        elif reread and reread.direct:
            controls = f" and {count(reread.controls, 'control')}" * bool(reread.controls)
            basis = (
                f"A reader outlined {count(reread.cases, 'case')}{controls} again, which measures the gap."
            )
            still = [TOPICS[own.gap] for own in self.claims if not own.measured]
            basis += f" They don't yet bear out the model on {listing(still, quoted=False)}." * bool(still)
        elif self._modelled:
            basis = "No image is shared, so a model allows for the cases, and only suggests this."
        else:
            basis = "No image is shared, so larger or more outlines may only mean larger or more lesions."
        few = (
            f"{count(reread.cases, 'case')} re-read are too few to measure it."
            if reread and not reread.direct
            else ""
        )
        return joined(basis, few, *self._open())

    def _open(self) -> Iterator[str]:
        causes: dict[Any, list[Finding]] = {}
        for one in self.open:
            causes.setdefault(one.obstacle, []).append(one)
        total = f"The table has {count(len(self.open), 'gap')} that can't be told"
        if several := len(self.compared) > 1 and len(causes) > 1:
            yield f"{total}."
        for obstacle, own in causes.items():
            if several:
                yield f"For {len(own):,}, {_WHY[obstacle]}."
            elif len(self.compared) == 1:
                topics = listing((TOPICS[one.gap] for one in own), quoted=False)
                yield f"On {topics}, it can't tell: {_WHY[obstacle]}."
            else:
                yield f"{total}: {_WHY[obstacle]}."

    def _action(self) -> str:
        result = self.result
        if self.to_reread:
            again = "the same reader" if self.reread else "one reader"
            more = " more" * bool(self.reread)
            cases = f"{self.to_reread}{more} cases of both sites"
            return f"Have {again} outline {cases}, which `annoshift reread` draws."
        if self.claims or self.poor:
            topics = {own.gap for own in self.claims} or {"count"}
            agree = ["what counts as a lesion"] * bool(topics - {"size"}) + ["where a lesion ends"] * (
                "size" in topics
            )
            look = (
                ""
                if result.examples or not (result.shared or self.reread)
                else " --show-images puts examples on the page."
            )
            start = "If so small a gap matters" if self._slight else "Before pooling these outlines"
            return f"{start}, agree on {listing(agree, quoted=False)}.{look}"
        if self.undecided:
            return "Have more cases outlined, or raise --tolerance if a larger gap wouldn't matter."
        return "Nothing here speaks against pooling these outlines."

    @cached_property
    def to_reread(self) -> int:
        """How many cases to outline again. 0 if all is measured, or no case is left."""
        result = self.result
        unsettled = {own.gap for own in self.findings if own.undecided or (own.kind and not own.measured)}
        if result.cases is None or not unsettled or any(own.measured for own in self.claims):
            return 0
        wanted = _FOR_SIZE if unsettled == {"size"} and result.cases["found"].mean() > 0.7 else _FOR_FOUND
        return min(wanted, int((~result.cases["read"]).sum()))

    def command(self, verb: str, **changed: Any) -> str:
        """The command with this run's files and flags, or the Python call if it had no files."""
        origin = self.result.origin
        settings = {name: value for name, value in {**self.result.settings, **changed}.items() if value}
        if origin and origin.files:
            return repeat.command(settings, origin.files, verb)
        return (
            f"annoshift.reread(result, cases={changed['cases']})"
            if verb == "reread"
            else repeat.call(settings)
        )

    def steps(self) -> list[Step]:
        if not self.to_reread:
            return []
        if len(self.compared) > 1:
            return [("Draw the cases for two domains at a time: give `annoshift reread` just those two.", "")]
        text = (
            "Draw the cases. The reader outlines them blind, in their own tool, and --reread reads that back."
        )
        return [(text, self.command("reread", cases=self.to_reread))]

    def rivals(self) -> Iterator[str]:
        for name, checks in self.result.checks.items():
            if checks.corrected:
                yield (
                    f"{raised(describe(checks.corrected, self.name(name)))}. The images were matched first, "
                    "and the bounds are wider for what that may have missed."
                )
        if any(not own.measured for own in self.claims):
            yield "Lesions of another kind, such as flatter ones, whose edges look different."
            yield "A scanner or a stain that differs in a way that the check of the images missed."

    def assumptions(self) -> Iterator[str]:
        result = self.result
        if result.shared:
            yield "A case that someone's table doesn't list wasn't read. One with an empty outline is a miss."
        if result.of_raters:
            yield "Raters who are linked only through others keep their habits from one case to the next."
        if self.reread:
            yield "The reader outlines both sites' images alike, and in every batch."
        if result.cases is not None and result.cases["patient"].equals(result.cases["case"]):
            yield "Each case is another patient's, unless its header says otherwise. If not, give --group."
        if result.checks:
            yield "Where the sites' images look alike, equal edges in them mean equal lesions."
        if result.unit in ("pixels", "voxels") and not result.shared:
            yield f"The files give no spacing, so {result.unit} are taken to be of one size at both sites."
        if any(own.obstacle == "constant" and own.gap == "found" for own in self.findings):
            yield "Every case has an outline. Cases in which nothing was found may have been left out."

    def methods(self) -> str:
        result, kind = self.result, "bounding boxes" if self.result.boxes else "outlines"
        cases = listing(
            (f"{self.name(name)} ({own.cases:,} cases)" for name, own in result.drawn.items()),
            6,
            quoted=False,
        )
        start = (
            f"The {kind} of {cases} were compared with annoshift {VERSION}, by whether a case had any, "
            f"by their number, and by the log ratio of their {self.extent}s, with Bonferroni's correction."
        )
        shared = (
            "Differences were taken within each case, on the lesions that both readers drew for size, with "
            f"errors clustered by patient. Agreement is given as Dice and the {SURFACE_DISTANCE}."
        )
        model = (
            "For size, a cross-fitted linear head on frozen ResNet-18 features scored each outline against "
            "copies of known area, with Fieller's interval and an allowance for scanners."
        )
        reread = "A blinded reader outlined a random sample of both sites, which were then equated."
        return joined(start, shared * result.shared, model * bool(result.checks), reread * bool(self.reread))

    def caption(self) -> str:
        bars = (
            "Each bar spans the values that fit the data; an orange one marks a gap. The blue band is the "
            "tolerance."
        )
        pictures = (
            "In the pictures, the first named is blue, the second orange, and the ratio is orange to blue."
        )
        pictures = (
            pictures if self.result.shared or self.reread else "The pictures show each site's own outlines."
        )
        drawn = any(own.estimate for own in self.findings)
        return joined(bars * drawn, pictures * bool(self.result.examples))


def _reach(own: Finding) -> float:
    assert own.estimate is not None
    return max(-own.estimate.low, own.estimate.high) / (own.tolerance or 1)


def of_worksheet(
    result: OutlineResults, drawn: Sequence[int], files: Sequence[Any], same_reader: bool
) -> str:
    """What `reread` says. `drawn` has the number of A's cases, and of B's."""
    words, (sheet, images, *masks, record) = Wording(result), files
    b, a = words.who, words.standard
    opening = (
        f"Drew {count(drawn[1], 'case')} of {b}"
        + f" and {count(drawn[0], 'control')} of {a}, mixed" * bool(drawn[0])
    )
    who = (
        f"the readers of {a}"
        if same_reader
        else "the same reader as before"
        if words.reread
        else "one reader"
    )
    how = (
        f"They save each mask in {masks[0]}, under its image's code as {sheet} lists it, and an empty "
        "mask where there is nothing to outline."
        if masks
        else f"They write each box's corners in {sheet}, in pixels, and repeat the row for a further box. "
        "A blank row means that there is nothing to box."
    )
    again = [*result.settings.get("reread", ()), str(sheet)]
    return "\n".join(
        [
            f"{opening}, for {who} to outline blind, in their own tool.",
            "",
            f"Give them the folder {images}. {how} A tool's export will do too, in place of {sheet}.",
            f"Keep {record} from the reader: it holds each case's site. Once the outlines are in, run:",
            f"  {words.command('diagnose', reread=again, same_reader=same_reader)}",
        ]
    )

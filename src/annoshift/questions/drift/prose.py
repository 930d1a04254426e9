"""The words and tables of a report on grading over time."""

from __future__ import annotations

import math
from calendar import month_name
from datetime import date

from annoshift.core.evidence import Part
from annoshift.core.rereaders import FIRST_BATCH
from annoshift.core.scale import BINARY
from annoshift.questions.diagnose.prose.advice import NO_ID
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.questions.drift.records import Change, DriftResult
from annoshift.report import repeat
from annoshift.report.model import POINTS, Brief, Step, Table
from annoshift.report.terms import Units, confidence, fixed, joined, percent
from annoshift.util.version import VERSION
from annoshift.util.words import count, listing

_MOST_NAMED = 4
WORDS = {
    "Change of grading": "From some date on, like cases get other labels than they did before.",
    "Case mix": "How severe the cases are. It moves the labels, and what the inputs predict, together.",
    "Inputs": (
        "The cases' measurements or images. A change in how they are measured moves the predictions alone."
    ),
    "Excess": "A period's mean label, minus what its inputs predict by the first stretch's grading.",
    "Stretch": "The periods from one change to the next.",
    "Control limits": "Where a stretch's periods should all lie, given chance and how much periods scatter.",
    **POINTS,
}
ASSUMPTIONS = (
    "A case of a given severity has the same inputs throughout, or else a change in them shows in the data.",
    "Periods differ in what wasn't recorded by about as much as they scatter, or as their inputs differ. A "
    "lasting change in something unrecorded that leaves the inputs alike would pass for grading.",
)


def period_name(start: date, step: str) -> str:
    """As a table has it."""
    if step == "quarter":
        return f"{start.year} Q{start.month // 3 + 1}"
    return start.isoformat()[: {"year": 4, "month": 7}.get(step, 10)]


def when(start: date, step: str) -> str:
    """As a sentence has it."""
    if step == "month":
        return f"{month_name[start.month]} {start.year}"
    return "the week of " * (step == "week") + period_name(start, step)


def chart_terms(result: DriftResult) -> Units:
    """A chart of one boundary or class is in points."""
    return Units(BINARY if result.part else result.scale)


def charted(result: DriftResult) -> str:
    """What the chart follows, such as `the mean grade`."""
    terms = Terms(result.overall.diagnosis)
    if result.part is None:
        return terms.average
    if not result.scale.ordered:
        return f"the share of {terms.quoted(result.part)}"
    return f"the share above the boundary {result.part}"


def brief(result: DriftResult) -> Brief:
    return Brief(_what(result), _how_much(result), _how_sure(result), _action(result))


def tables(result: DriftResult, most: int) -> list[Table]:
    """With a row for at `most` so many of the latest periods."""
    return list(filter(None, [_changes(result), _others(result), _periods(result, most)]))


def _dates(result: DriftResult, changes: tuple[Change, ...]) -> str:
    lead = "on" if result.step == "day" else "in"
    return f"{lead} {listing([when(own.at, result.step) for own in changes], _MOST_NAMED, quoted=False)}"


def _open(result: DriftResult) -> tuple[Change, ...]:
    """Where no change of grading is shown, the dates at which one isn't ruled out."""
    return tuple(own for own in result.other_changes if own.diagnosis.undecided and not result.changes)


def _what(result: DriftResult) -> str:
    span = count(len(result.periods), result.step)
    if result.changes:
        return (
            f"The model suggests {'a change' if len(result.changes) == 1 else 'changes'} of grading "
            f"{_dates(result, result.changes)}."
        )
    if moves := _open(result):
        dates = _dates(result, moves)
        return f"The labels moved against the inputs {dates}, but the data can't tell whether grading is why."
    if result.undecided:
        return f"No change of grading is shown in these {span}, but the data don't rule one out."
    return f"Grading was steady over these {span}, as far as the cases show."


def _how_much(result: DriftResult) -> str:
    if result.changes:
        return " ".join(_finding(result, own) for own in result.changes[-_MOST_NAMED:])
    change, terms = (result.overall, *_open(result))[-1], Terms(result.overall.diagnosis)
    if change.low is None or change.high is None:
        return "There are too few cases to bound a change."
    where = "Between the two halves of the series"
    if change is not result.overall:
        where = f"From {when(change.at, result.step)}"
    span = terms.span(change.low, change.high)
    text = f"{where}, the model suggests that any change of grading moved {terms.average} by {span}."
    tolerance = change.diagnosis.tolerance
    return text + (
        f" The tolerance is {terms.amount(tolerance, signed=False)} {terms.unit}." if tolerance else ""
    )


def _finding(result: DriftResult, change: Change) -> str:
    terms, start = Terms(change.diagnosis), f"From {when(change.at, result.step)}, "
    if change.kind == "noisier":
        return f"{start}the labels' noise differs."
    if result.scale.ordered and change.in_total and (bounds := change.diagnosis.bounds):
        does = terms.grades("higher" if bounds.low > 0 else "lower")
        return f"{start}the team {does} than before: the suggested gap is {terms.span(*bounds)}."
    places = listing([terms.part(part) for part in _found(change)], 3, quoted=False)
    return (
        f"{start}grading differs"
        + f" {'on' if result.scale.ordered else 'in the use of'} {places}" * bool(places)
        + "."
    )


def _found(change: Change) -> list[Part]:
    return [part for part in change.diagnosis.annotation.parts if part.gap and part.gap.found]


def _how_sure(result: DriftResult) -> str:
    lines = [
        "These bounds come from a model, and only re-reads can measure a change. They allow for case mix, "
        "for every date that was tried, and for a new run each month."
    ]
    if any(own.same_months for own in result.changes or [result.overall]):
        lines.append("The case mix follows the seasons, so like months were compared.")
    if moves := _open(result):
        lines.append(f"{_obstacle(moves[-1])}.")
    elif others := result.other_changes:
        cause = (
            "the measuring or the patients" if all(own.inputs_moved for own in others) else "something else"
        )
        lines.append(
            f"Labels {'also ' * bool(result.changes)}moved against the inputs {_dates(result, others)}, "
            f"but {cause} may be why."
        )
    elif result.undecided:
        lines.append(f"{_obstacle(result.overall)}.")
    return " ".join(lines)


def _obstacle(change: Change) -> str:
    """Why a comparison shows no change of grading."""
    result = change.diagnosis
    if result.reason == "few_rows":
        return "Too few cases have one of the labels"
    if result.reason == "weak_model":
        return "The inputs predict the labels too poorly"
    if result.reason == "score_offset":
        return "The inputs moved while the labels didn't, as after a change of instrument"
    if result.evidence.unexplained:
        return "The inputs changed by more than severity explains"
    if change.inputs_moved:
        return "The case mix or the measuring moved, which can mimic a change of grading"
    if change.kind == "noisier":
        return "The labels are noisier in one half of the series than in the other"
    return (
        "The halves differ, but at no clear date"
        if change.kind
        else "There are too few cases or periods to be sure"
    )


def _action(result: DriftResult) -> str:
    if not (result.changes or result.undecided):
        return "Pool the periods. To keep watch, run this on a schedule with --fail-on annotation."
    at = when(result.to_reread.at, result.step)
    ask = f"Ask what changed around {at}: staff, guidelines or instruments. "
    return ask * (result.to_reread is not result.overall) + f"{_reading(result)} (`annoshift reread`)."


def _reading(result: DriftResult) -> str:
    at = when(result.to_reread.at, result.step)
    return f"To measure it, have one reader grade {FIRST_BATCH} cases from before and since {at}, blind"


def steps(result: DriftResult) -> list[Step]:
    if (origin := result.origin) is None or not (result.changes or result.undecided):
        return []
    cut, since = result.comparison
    lacking = not (origin.settings.id or origin.settings.text or result.pictured)
    text = f"{_reading(result)}. This draws them, and writes a worksheet.{NO_ID * lacking}"
    if not origin.files:
        return [(text, f"annoshift.reread(result{', show=COLUMN' * lacking})")]
    settings = result.shared_settings | cut | ({"for": since} if "reference" in cut else {})
    return [(text, repeat.command(settings | ({"id": "COLUMN"} if lacking else {}), origin.files, "reread"))]


def _row(result: DriftResult, change: Change) -> tuple[str, str, str]:
    at, earliest, latest = (
        period_name(day, result.step) for day in (change.at, change.earliest, change.latest)
    )
    terms = Terms(change.diagnosis)
    size = (
        "can't be told" if change.low is None or change.high is None else terms.ends(change.low, change.high)
    )
    size += "" if result.scale.ordered or change.low is None else f" in {terms.measure}"
    return at, at if earliest == latest else f"{earliest} to {latest}", size


def in_short(result: DriftResult) -> str:
    """For a row among other findings or subgroups: the changes, or else what bounds one."""
    unit = Units(result.scale).unit
    rows = [_row(result, own) for own in result.changes or (result.overall, *_open(result))[-1:]]
    where = "" if result.changes or _open(result) else "between the halves"
    return "; ".join(
        f"{size} {unit} {where or f'from {at}'}" if size[-1].isdigit() else size for at, _, size in rows[-2:]
    )


def _changes(result: DriftResult) -> Table | None:
    terms, rates, rows = Terms(result.overall.diagnosis), Units(BINARY), list[tuple[str, ...]]()
    parted = any(map(_found, result.changes))
    for own in result.changes:
        places = [f"{terms.part(p)}: {rates.span(p.gap.low, p.gap.high)}" for p in _found(own) if p.gap]
        rows.append((*_row(result, own), str(own.kind), *["; ".join(places[:_MOST_NAMED]) or "-"] * parted))
    head = ("From", "Possible dates", f"Suggested size, in {terms.unit}", "Grading", *["Where"] * parted)
    return (
        Table("Suggested changes of grading", head, rows, "Each is against the stretch before it.")
        if rows
        else None
    )


def _others(result: DriftResult) -> Table | None:
    rows: list[tuple[str, ...]] = [(*_row(result, own), _obstacle(own)) for own in result.other_changes]
    head = (
        "From",
        "Possible dates",
        f"Grading, in {Terms(result.overall.diagnosis).unit}",
        "Why none is claimed",
    )
    note = "The labels moved against what the inputs predict, but grading isn't shown to be why."
    return Table("Other changes", head, rows, note) if rows else None


def _periods(result: DriftResult, most: int) -> Table:
    terms, rows = chart_terms(result), list[tuple[str, ...]]()
    decimals = min(max(1 - math.floor(math.log10(min(own.margin for own in result.periods))), 0), 12)
    marks = {own.at: "other change" for own in result.other_changes} | {
        own.at: "change" for own in result.changes
    }
    for own in result.periods[-most:]:
        means = (
            percent(min(max(x, 0), 1)) if terms.scale.unit == "rate" else fixed(x, decimals)
            for x in (own.mean_label, own.expected)
        )
        mark = marks.get(own.start, "outside" if abs(own.excess - own.centre) > own.margin else "")
        limits = terms.ends(own.centre - own.margin, own.centre + own.margin)
        rows.append(
            (
                period_name(own.start, result.step),
                f"{own.rows:,}",
                *means,
                terms.amount(own.excess),
                limits,
                mark,
            )
        )
    head = (
        result.step.capitalize(),
        "Cases",
        "Labels",
        "Predicted",
        f"Excess, in {terms.unit}",
        "Control limits",
        "Note",
    )
    note = (
        f"This follows {charted(result)}. Predicted is what the inputs suggest, by the first "
        "stretch's grading."
    )
    left = len(result.periods) - len(rows)
    return Table("Periods", head, rows, note + f" The JSON also has the {left:,} before these." * (left > 0))


def methods(result: DriftResult) -> str:
    cases = sum(own.rows for own in result.periods)
    return (
        f"We looked for changes of grading in {cases:,} cases over {count(len(result.periods), result.step)} "
        f"with annoshift {VERSION}. Each period's mean label was set against a cross-fitted severity score, "
        "and dates were proposed by penalised partitioning. At each, the later cases were compared with the "
        "earlier, with an allowance for case mix, for differences in the inputs and for the scatter between "
        f"periods. The nominal level was {confidence(result.confidence_level)}, with Bonferroni's correction "
        "for every possible date and for monthly reruns. The gaps are suggested by the model; none was "
        "measured."
    )


def caption(result: DriftResult) -> str:
    return joined(
        f"A control chart of {charted(result)}. Above, each {result.step}'s labels minus what its inputs "
        "predict, with each stretch's level and control limits.",
        "An orange line marks a suggested change of grading." * bool(result.changes),
        "A dotted line marks a change that may have another cause." * bool(result.other_changes),
        "Below, the labels and the predictions themselves: case mix moves both.",
    )

"""Every rater against the standard: by shared cases where there are some, and else by the inputs."""

from dataclasses import dataclass

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Notes
from annoshift.core.evidence import Gap
from annoshift.core.rules import bonferroni
from annoshift.core.settings import Settings
from annoshift.questions.raters.design import Design
from annoshift.questions.raters.links import Linked, against_average, as_array, link, on_all_cases
from annoshift.questions.raters.measures import Measure, Measures
from annoshift.questions.raters.panel import against_panel
from annoshift.questions.raters.records import Link, Rater, Ratings, rows_by_code
from annoshift.questions.raters.second_opinions import adjudicators
from annoshift.questions.raters.team import InTeam, teams, within_team
from annoshift.read.infer.columns import NoInputs
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread
from annoshift.util.progress import Counted
from annoshift.util.words import listing, quote

_MOST = 0.75  # of the ratings: linked raters who gave more stand for the average rater
_MANY_OWN = 100  # cases, from which inputs say more of a rater than a handful of shared cases does
_UNRELATED = 0.9  # noise
_TEAM = "'s team"


@dataclass(frozen=True, eq=False)
class Compared:
    raters: list[Rater]
    measures: Measures
    skill: Floats  # of each rater
    expected: Floats | None  # for each rating, what other raters' model predicts; NaN where there is none


def compare_raters(
    ratings: Ratings, source: Source | None, reference: list[int], settings: Settings, notes: Notes
) -> Compared:
    """`source` has the cases' inputs, if there are any. With no `reference` raters, the average is one."""
    count, scale = len(ratings.names), ratings.scale
    tests = count - 1 if len(reference) == 1 or count == 2 else count
    measures = Measures(ratings, bonferroni(settings.rules, tests), settings.declared)
    design = Design(ratings.case, ratings.rater, ratings.patient)
    cases, picked = np.bincount(design.rater), _picked(design, ratings, measures, notes)
    barely = (design.shared_cases < settings.rules.min_class_rows) & (cases >= _MANY_OWN)
    panel = reference if len(reference) > 1 else []
    reference = [k for k in reference if not picked[k]] or reference[:1]  # an adjudicator sets no standard
    team = teams(ratings, picked | (barely & ~np.isin(np.arange(count), panel)))
    if apart := [ratings.names[k] for k in reference if team[k] != team[reference[0]]]:
        raise InputError(
            f"No shared case links {listing(apart)} to {quote(ratings.names[reference[0]])}, so they make no "
            "panel. Give --reference raters who read some of the same cases, and name those cases with --id."
        )
    try:
        links = _links(ratings, team, picked, source, reference, settings, measures, notes) if source else {}
    except NoInputs as error:
        if source and settings.id is None and not design.shared.any():
            raise InputError(
                f"{source.table.origin} has no inputs by which to link the raters. If they share cases, name "
                "the column of cases with --id. If not, add columns that tell each case's severity."
            ) from error
        links = {}
    if not links:
        team = teams(ratings, picked)
    named = settings.features, settings.score, settings.case_mix, settings.text, settings.asks_for_images
    if not links and any(named):
        notes.append("The inputs weren't used: raters are compared on the cases that they share.")

    within: dict[int, InTeam] = {}
    with one_thread():
        for rows in rows_by_code(team[ratings.rater]):
            settings.progress(Counted("Comparing raters on shared cases", len(within), count))
            within |= within_team(ratings, rows, measures, reference)
    levels = _levels(ratings, team, links, within, measures, reference)
    means, sizes = np.bincount(ratings.rater, ratings.y) / np.bincount(ratings.rater), np.bincount(team)
    noisier = {number for number, own in links.items() if own.noisier and sizes[number] == 1}
    raters = []
    for k, name in enumerate(ratings.names):
        own, number, standing = within[k], int(team[k]), None
        if number in levels:
            each = zip(measures.each, own.gaps, levels[number], strict=True)
            standing = measures.standing([_added(*three) for three in each])
        at_home = number in team[reference]
        direct = standing is not None and (len(levels) == 1 or at_home)
        how: Link = "shared_cases" if direct else "inputs"
        raters.append(
            Rater(
                name=name,
                cases=int(cases[k]),
                shared_cases=int(design.shared_cases[k]),
                mean_label=float(means[k]) if scale.ordered else None,
                team=number + 1,
                link=how if standing else None,
                standing=standing,
                in_team=measures.standing(own.gaps) if sizes[number] > 1 and not direct else None,
                noise=own.noise,
                noisier=own.noisier or number in noisier,
                may_be_noisier=own.may_be_noisier,
                called_in=own.called_in or bool(picked[k]),
            )
        )
    if panel:
        raters = against_panel(ratings, raters, panel, settings.rules)
    _note_unrelated(raters, notes)
    if np.ptp(ratings.y) == 0:
        notes.append("Every rating is the same, so nothing shows where a rater would draw the line.")
    if called := [name for k, name in enumerate(ratings.names) if within[k].called_in]:
        notes.append(
            f"Cases seem to have gone to {listing(called)} for their first labels, as positives or disputes "
            "go to a senior. The intervals allow for that, and a rater who reads no other cases isn't in the "
            "average."
        )
    if few := [name for k, name in enumerate(ratings.names) if within[k].too_few]:
        notes.append(
            f"The average rater leaves out {listing(few)}, whose few shared cases would blur every gap."
        )
    skill = np.array([within[k].skill for k in range(count)])
    return Compared(raters, measures, skill, _expected(ratings, links))


def _picked(design: Design, ratings: Ratings, measures: Measures, notes: Notes) -> Bools:
    picked = adjudicators(design, [design.readings(own.values) for own in measures.each])
    if picked.any():
        notes.append(
            f"The cases of {listing(np.array(ratings.names)[picked])} seem to have been picked for the "
            "other raters' labels, as an adjudicator's are. That would fake a gap, so they don't count "
            "as shared."
        )
    return picked


def _links(
    ratings: Ratings,
    team: Ints,
    picked: Bools,
    source: Source,
    reference: list[int],
    settings: Settings,
    measures: Measures,
    notes: Notes,
) -> dict[int, Linked]:
    """By their number, the teams that have enough cases to be compared by their inputs."""
    if not team.any() or np.ptp(ratings.y) == 0:
        return {}
    chosen, rng = {}, np.random.default_rng(settings.seed)
    for number, rows in enumerate(rows_by_code(team[ratings.rater])):
        if number in team[reference]:
            rows = np.flatnonzero(np.isin(ratings.rater, reference))
        rows = rng.permutation(rows)
        rows = np.sort(rows[np.unique(ratings.case[rows], return_index=True)[1]])
        if len(rows) >= settings.rules.min_class_rows and not picked[ratings.rater[rows[0]]]:
            chosen[number] = rows
    if reference:
        home = int(team[reference[0]])
        chosen = {home: chosen[home], **chosen} if home in chosen else {}
    if len(chosen) < 2:
        return {}
    sizes, first = np.bincount(team), np.unique(team, return_index=True)[1]
    named = {f"{ratings.names[first[k]]}{_TEAM * bool(sizes[k] > 1)}": rows for k, rows in chosen.items()}
    return dict(zip(chosen, link(source, ratings, named, settings, measures, notes), strict=True))


def _levels(
    ratings: Ratings,
    team: Ints,
    links: dict[int, Linked],
    within: dict[int, InTeam],
    measures: Measures,
    reference: list[int],
) -> dict[int, list[Floats | None]]:
    """For each team that is linked to the standard, its own standard against that, in each measure."""
    links = {k: own for k, own in links.items() if any(own.gaps.values())}
    shares = np.bincount(team[ratings.rater]) / len(ratings.y)
    if len(links) < 2 or (not reference and shares[list(links)].sum() <= _MOST):
        home = int(team[reference[0]]) if reference else 0
        stands = (reference or shares[0] > _MOST) and (team == home).sum() > 1
        return {home: [np.zeros(4)] * len(measures.each)} if stands else {}
    levels: dict[int, list[Floats | None]] = {k: [None] * len(measures.each) for k in links}
    for at, measure in enumerate(measures.each):
        known = {k: gap for k, own in links.items() if (gap := own.gaps.get(measure.name))}
        if len(known) < 2:
            continue
        values = np.asarray(measure.values, dtype=float)
        gaps = on_all_cases(list(known.values()), [values[links[k].rows] for k in known])
        # The ratings that stood for a team lean towards its busier raters.
        inner = np.array([gap.forward if (gap := within[r].gaps[at]) else 0.0 for r in range(len(team))])
        leaning = np.array([inner[ratings.rater[links[k].rows]].mean() for k in known])
        if not reference:
            sizes = np.bincount(team)[list(known)].astype(float)
            gaps = against_average(gaps, np.array([len(links[k].rows) for k in known], float), sizes)
            leaning -= np.average(leaning, weights=sizes)
        for k, gap in zip(known, gaps - leaning[:, None], strict=True):
            levels[k][at] = gap
    return levels


def _added(measure: Measure, within: Gap | None, level: Floats | None) -> Gap | None:
    return None if within is None or level is None else measure.gap(*(as_array(within) + level))


def _expected(ratings: Ratings, links: dict[int, Linked]) -> Floats | None:
    expected = None
    for own in links.values():
        if own.expected is not None:
            if expected is None:
                expected = np.full((len(ratings.y), *own.expected.shape[1:]), np.nan)
            expected[own.rows] = own.expected
    return expected


def _note_unrelated(raters: list[Rater], notes: Notes) -> None:
    noise = [one.noise.value for one in raters if one.noise]
    if noise and np.median(noise) > _UNRELATED:
        notes.append(
            "The raters agree hardly more than by chance. Check that an equal id means the same case for all "
            "of them: if each numbered their own cases, give that column to --ignore and not to --id."
        )

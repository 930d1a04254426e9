"""Many raters' labels as one label for each case, on the standard's scale, and how much they disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Gap
from annoshift.questions.raters.records import DisputedCase, Rater, Ratings, Standing, rows_by_code
from annoshift.questions.reread.latent import FAR, Latent
from annoshift.util.words import short_numbers

MOST_LISTED = 20
_DECIMALS, _RARE = 4, 1e-3
_LEAST_WEIGHT, _MOST_WEIGHT = 0.02, 1.5


@dataclass(frozen=True, eq=False)
class Consensus:
    """An entry for each case."""

    labels: Floats
    means: Floats  # the expected label; for unordered classes, the chance of the chosen one
    disagreement: Floats  # the SD of its corrected ratings


def consensus(ratings: Ratings, raters: Sequence[Rater], skill: Floats, expected: Floats | None) -> Consensus:
    """Correct the raters whose gap was found, and give noisy raters less weight.

    `expected` is a model's prediction for each rating. It says which of a rater's labels are likeliest to
    change, and stands for a second opinion where a case has none.
    """
    scale, case = ratings.scale, ratings.case
    weights = np.clip(np.maximum(skill, 0) ** 2, _LEAST_WEIGHT, _MOST_WEIGHT)[ratings.rater]
    weights /= np.bincount(case, weights)[case]
    found = [next((own for own in (one.standing, one.in_team) if own and own.kind), None) for one in raters]
    rows = rows_by_code(ratings.rater)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(case, weights * values), dtype=float)

    def variance(values: Floats, predicted: Floats | None) -> Floats:
        among = mean((values - mean(values)[case]) ** 2)
        apart = 0.0 if predicted is None else mean(np.nan_to_num(values - predicted) / 2) ** 2
        return np.where(np.bincount(case) > 1, among, apart)

    if not scale.discrete:
        gaps = np.array([own.total.forward if own and own.total else 0.0 for own in found])
        y = ratings.y - gaps[ratings.rater]
        return Consensus(mean(y), mean(y), np.sqrt(variance(y, expected)))
    values, chances = np.array(scale.values), []
    y, spread = np.full(len(case), values[0]), np.zeros(len(ratings.ids))
    for k, split in enumerate(scale.splits(ratings.y)):
        predicted = expected if expected is None or scale.ordered else expected[:, k]
        chance = _corrected(split.holds(ratings.y), rows, [_gap_at(own, k) for own in found], predicted)
        chances.append(mean(chance) + 1e-9 * (chance.mean() - 0.5))  # a tie goes to the commoner side
        if scale.ordered:
            y += split.step * chance
        else:
            spread += variance(chance, predicted) / 2
    if scale.ordered:
        return Consensus(
            values[(np.array(chances) > 0.5).sum(axis=0)], mean(y), np.sqrt(variance(y, expected))
        )
    best = np.max(chances, axis=0) / np.maximum(np.sum(chances, axis=0), 1e-9)
    return Consensus(values[np.argmax(chances, axis=0)], best, np.sqrt(spread))


def _gap_at(standing: Standing | None, split: int) -> Gap | None:
    return None if standing is None else standing.parts[split].gap if standing.parts else standing.total


def _corrected(yes: Bools, rows: list[Ints], gaps: list[Gap | None], score: Floats | None) -> Floats:
    """Each rating's chance of being a yes, had its rater drawn the line where the standard does."""
    chance, sizes = yes.astype(float), np.array([gap.forward if gap else 0.0 for gap in gaps])
    usual = yes.mean() - np.average(sizes, weights=list(map(len, rows)))
    moves = logit(np.clip(usual + sizes, _RARE, 1 - _RARE)) - logit(np.clip(usual, _RARE, 1 - _RARE))
    for own, move in zip(rows, moves, strict=True):
        if move and 0 < (share := yes[own].mean()) < 1:
            ranked = None if score is None or np.isnan(score[own]).any() else score[own]
            chance[own] = _with_share(Latent(yes[own].astype(np.intp), 2, ranked), expit(logit(share) - move))
    return chance


def _with_share(latent: Latent, share: float) -> Floats:
    """Each case's chance of lying above the cut that leaves this share above it."""
    return latent.above(brentq(lambda cut: latent.above(cut).mean() - share, -2 * FAR, 2 * FAR, xtol=1e-4))


def by_disagreement(ratings: Ratings, found: Consensus) -> Ints:
    """The cases, those with the most disagreement first, and of those the ones with the most ratings."""
    return np.lexsort((-np.bincount(ratings.case), -found.disagreement.round(9)))


def second_look(ratings: Ratings, found: Consensus) -> tuple[DisputedCase, ...]:
    disputed = []
    for case in by_disagreement(ratings, found)[:MOST_LISTED]:
        if found.disagreement[case] > 1e-6:
            own = np.flatnonzero(ratings.case == case)
            own = own[np.argsort(ratings.rater[own], kind="stable")]
            *given, label = _spelled(ratings, np.r_[ratings.y[own], found.labels[case]])
            each = dict(zip((ratings.names[k] for k in ratings.rater[own]), given, strict=True))
            disputed.append(DisputedCase(ratings.ids[case], each, label, float(found.disagreement[case])))
    return tuple(disputed)


def as_table(ratings: Ratings, found: Consensus, id: str, label: str) -> pd.DataFrame:
    """A row for each case, in the order of the user's table."""
    scale = ratings.scale
    labels = pd.Series(_spelled(ratings, found.labels) if scale.discrete else found.labels.round(_DECIMALS))
    if scale.discrete and scale.levels == tuple(short_numbers(scale.values)):
        labels = pd.to_numeric(labels)
    columns = {
        f"{label}_aligned": labels,
        f"{label}_{'mean' if scale.numeric else 'probability'}": found.means.round(_DECIMALS) + 0.0,
        "ratings": np.bincount(ratings.case),
        "disagreement": found.disagreement.round(_DECIMALS),
        "second_look": np.argsort(by_disagreement(ratings, found)) + 1,
    }
    if not scale.discrete:
        del columns[f"{label}_mean"]
    first = np.full(len(ratings.ids), ratings.rows.max())
    np.minimum.at(first, ratings.case, ratings.rows)
    table = pd.DataFrame({f"{id}_id" if id in columns else id: ratings.ids, **columns})
    return table.iloc[np.argsort(first, kind="stable")].reset_index(drop=True)


def side_by_side(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The findings' tables as one, in which each column starts with its finding's name."""
    named = []
    for finding, table in tables.items():
        id, aligned, *_ = table.columns
        label = aligned.removesuffix("aligned")
        whole = dict.fromkeys(
            table.select_dtypes("integer"), "Int64"
        )  # so that they stay whole beside a blank
        own = table.astype(whole).set_index(id)
        named.append(
            own.rename(columns={name: f"{finding}_{name.removeprefix(label)}" for name in own.columns})
        )
    return pd.concat(named, axis=1).reset_index()


def _spelled(ratings: Ratings, y: Floats) -> list[str]:
    scale = ratings.scale
    if not scale.discrete:
        return [f"{value:.4g}" for value in y]
    return list(np.array(scale.levels, dtype=object)[np.searchsorted(scale.values, y)])

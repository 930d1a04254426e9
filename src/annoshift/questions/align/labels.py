"""B's labels on A's scale. The gap says how many cases move, and the score says which."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.evidence import Gap
from annoshift.core.result import Result
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.latent import FAR
from annoshift.questions.reread.ledger import graded

_MOST_OF_IT = 0.85  # boundaries that make up this much of the whole gap are the only ones to move


@dataclass(frozen=True, eq=False)
class Alignment:
    labels: Floats
    chances: Floats | None  # of each level, a row for each case; None for a continuous label


def unchanged(cases: Cases) -> Alignment:
    return Alignment(cases.y, np.eye(len(cases.scale.values))[cases.level] if cases.scale.values else None)


def known_labels(result: Result, cases: Cases) -> Floats:
    """The labels that most readers gave to B's cases, if they stand for A's graders; and else NaN."""
    known = np.full(len(cases.y), np.nan)
    if result.reread and result.reread.vouched:
        for row, answers in result.reread.ledger.answers(result.b.name).items():
            if labels := graded(answers.values()):
                most = max(labels, key=labels.count)
                agreed = 2 * labels.count(most) > len(labels)
                known[row] = (most if agreed else np.nan) if cases.scale.discrete else np.mean(labels)
    return known


def aligned(result: Result, cases: Cases, known: Floats) -> Alignment:
    """For a gap that was found. Cases whose label by A is `known` take it."""
    total, parts, found = _targets(result, cases)
    read = ~np.isnan(known)
    if not cases.scale.discrete:
        return Alignment(np.where(read, known, _rescaled(result, cases, total, parts)), None)
    values, level = np.array(cases.scale.values), cases.level.copy()
    level[read] = np.searchsorted(values, known[read])
    chances = np.eye(len(values))[level]
    if not read.all():
        # The cases on the far side of each cut that the rest of B must shed, after what the re-reads did.
        shed = np.array([(first & read).sum() - own.sum() for _, first, own in cases.sides(known)])
        shed = np.where(found, parts * len(level) - shed, 0.0)
        shed[shed * parts < 0] = 0
        level[~read], chances[~read] = (_regraded if cases.rows.ordered else _reclassed)(cases, ~read, shed)
    return Alignment(values[level], chances)


def _targets(result: Result, cases: Cases) -> tuple[float, Floats, Bools]:
    """The gap to remove in all and at each cut, and the cuts that move."""
    evidence, reread = result.evidence, result.reread
    trusted = reread is None or not (reread.conflict or reread.before.status == "not_identifiable")
    direct = reread if reread and result.annotation.basis == "reread" else None
    cuts = len(cases.rows.cuts)
    models = [evidence.gap, *([p.gap for p in evidence.parts] or [evidence.gap] * cuts)]
    directs = (
        [direct.direct, *([p.gap for p in direct.parts] or [direct.direct])]
        if direct
        else [None] * len(models)
    )
    pairs = [(model if trusted else None, own) for model, own in zip(models, directs, strict=True)]
    sizes = np.array([_size(*pair) for pair in pairs])
    # The model may say where a measured gap lies, but adds none of its own.
    hints = direct is None or (direct.direct is not None and direct.direct.found is not None)
    found = np.array([bool((own and own.found) or (hints and model and model.found)) for model, own in pairs])
    # A boundary that moves with the whole gap is as sure as that is.
    trust = np.array([_trust(size, *pair) for size, pair in zip(sizes, pairs, strict=True)])
    shrunk = sizes * np.maximum(trust, trust[0])
    total, parts, moving = shrunk[0], shrunk[1:], found[1:]
    if not cases.rows.ordered:
        moving |= np.isin(cases.scale.levels, np.ravel(result.annotation.exchanged).astype(str))
        one_sided = (parts[moving] > 0).all() or (parts[moving] < 0).all()
        return total, parts, moving | (one_sided & (parts * parts[moving].sum() < 0))
    steps = np.array([cut.step for cut in cases.rows.cuts])
    if found[0] and (steps * sizes[1:])[moving].sum() / sizes[0] < _MOST_OF_IT:
        moving = np.ones(cuts, bool)
    return total, parts, moving


def _size(model: Gap | None, direct: Gap | None) -> float:
    """The re-reads' estimate, within what the model allows; else the middle of the model's two ends.

    That is held to twice the nearer end, so that no gap between the ends is made worse. It lies within the
    bounds, as the ends do.
    """
    if direct is not None:
        return direct.forward if model is None else min(max(direct.forward, model.low), model.high)
    if model is None or model.forward * model.reverse <= 0:
        return 0.0
    return min((model.forward + model.reverse) / 2, 2 * model.forward, 2 * model.reverse, key=abs)


def _trust(size: float, model: Gap | None, direct: Gap | None) -> float:
    """The share of an estimated gap to remove: half if its bounds reach zero, and nearly all if it is clear.

    A small gap is found only when it is overestimated, so removing all of it would leave a larger one the
    other way. This is Breiman's non-negative garrote, with the margin of error towards zero.
    """
    bounds = [own for own in (direct, model and (model.model or model)) if own]
    if not size or not bounds:
        return 0.5
    surely = max(own.low / size if size > 0 else own.high / size for own in bounds)
    return 1 - (1 - min(max(surely, 0.0), 1.0)) ** 2 / 2


def _regraded(cases: Cases, rows: Bools, shed: Floats) -> tuple[Ints, Floats]:
    """Move each boundary, so that both the chances and the labels add up to its new number of cases."""
    latent, level, size = cases.latent, cases.level[rows], int(rows.sum())
    before = size - np.bincount(level, minlength=len(shed) + 1).cumsum()[:-1]
    wanted = np.clip(before - shed, 0, size)
    for k in np.flatnonzero(shed).tolist():  # a boundary that moves past its neighbours takes them along
        wanted[:k], wanted[k:] = np.maximum(wanted[:k], wanted[k]), np.minimum(wanted[k:], wanted[k])
    above: list[Floats] = [np.ones(size)]
    for k, count in enumerate(wanted):
        if count == before[k]:
            above.append((level > k).astype(float))
        elif 0.5 < count < size - 0.5:
            cut = brentq(lambda t, n: latent.above(t)[rows].sum() - n, -2 * FAR, 2 * FAR, (count,), xtol=1e-4)
            above.append(latent.above(cut)[rows])
        else:
            above.append(np.full(size, float(count > 0.5)))
    chances = -np.diff(np.minimum.accumulate([*above, np.zeros(size)]), axis=0).T
    from_top = size - np.argsort(np.lexsort((latent.seen[rows], level)))
    return (from_top[:, None] <= np.rint(wanted)).sum(axis=1), chances + 0.0


def _reclassed(cases: Cases, rows: Bools, shed: Floats) -> tuple[Ints, Floats]:
    """Move cases from the classes that B overuses to those that it underuses."""
    level, score = cases.level[rows], cases.own_score
    score = np.zeros((len(level), len(shed))) if score is None else score[rows]
    labels, chances = level.copy(), np.eye(len(shed))[level]
    spare, short = np.maximum(shed, 0), np.maximum(-shed, 0)
    if not (spare.any() and short.any()):
        return labels, chances
    flows = np.outer(spare, short) * (spare.sum() + short.sum()) / 2 / spare.sum() / short.sum()
    for source, target in np.argwhere(flows >= 0.5):
        own = np.flatnonzero(level == source)
        pull, left = score[own, target] - score[own, source], chances[own, source]
        count = min(flows[source, target], left.sum() - 1e-6)
        if count < 0.5:
            continue
        shift = brentq(lambda s, x, w, n: w @ expit(x + s) - n, -60, 60, (pull, left, count))
        chances[own, target] += left * expit(pull + shift)
        chances[own, source] -= left * expit(pull + shift)
        ranked = own[np.argsort(-pull, kind="stable")]
        labels[ranked[labels[ranked] == source][: round(count)]] = target
    return labels, chances


def _rescaled(result: Result, cases: Cases, total: float, parts: Floats) -> Floats:
    """Shift a continuous label, and stretch it too where a shift doesn't fit the gaps at the quartiles."""
    shifted = cases.y - total
    gaps, shares, fits = [part.gap for part in result.annotation.parts], [], True
    for (_, first, own), gap, size in zip(cases.sides(shifted), gaps, parts, strict=True):
        fits = fits and (gap is None or gap.low <= first.mean() - own.mean() <= gap.high)
        shares.append(1 - first.mean() + size)
    usable = [k for k, gap in enumerate(gaps) if gap is not None and 0 < shares[k] < 1]
    ours = np.quantile(cases.y, [shares[k] for k in usable])
    if fits or len(usable) < 2 or np.ptp(ours) == 0:
        return shifted
    theirs = [cases.rows.y[~cases.rows.cuts[k].positive].max() for k in usable]
    return np.asarray(shifted.mean() + max(np.polyfit(ours, theirs, 1)[0], 0) * (shifted - shifted.mean()))

"""The first site's label scale, and each site's labels on it, with none that only a few patients have."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Notes
from annoshift.core.scale import Binary, Classes, Continuous, Grades, Scale, Split
from annoshift.core.settings import Settings
from annoshift.questions.exchange.disclosure import LEAST_IN_CELL, common, rounded_for
from annoshift.questions.exchange.records import MOST_LEVELS, Label, Rule
from annoshift.questions.exchange.site import NAME, Cases, Site
from annoshift.read.infer.label_sets import check_offset, check_sets
from annoshift.read.infer.lists import label_key
from annoshift.read.tables.cells import looks_like_number
from annoshift.stats.influence import Groups
from annoshift.util.errors import InputError
from annoshift.util.words import count, fold, listing, quote

_MOST_OFF_SCALE = 0.1  # of a site's rows may have a label that the first site hardly gives
_FIRST = "the first site"


@dataclass(frozen=True)
class _CutAlready(Continuous):
    """A continuous label that every site cuts at the first site's quartiles."""

    cuts: tuple[float, ...] = ()

    def splits(self, y: Floats) -> list[Split]:
        return [split for cut in self.cuts for split in Continuous().splits(np.array([cut]))]


def scale_of(label: Label) -> Scale:
    if label.kind == "continuous":
        return _CutAlready(cuts=tuple(label.cuts))
    kind = Binary if label.kind == "binary" else Grades if label.kind == "grades" else Classes
    return kind(tuple(label.levels), tuple(label.values))


def levels_of(label: Label, y: Floats) -> Ints:
    """Each label's place on the scale; a continuous one's, among the stretches between the cuts."""
    return np.searchsorted(label.cuts or label.values, y)


def rule_of(settings: Settings) -> Rule:
    lists = {name: list(getattr(settings, name)) for name in ("positive", "negative", "order")}
    return Rule(cut=settings.cut, **lists)


def rule_in_words(rule: Rule) -> str:
    said = [f"positive means {quote(rule.cut)} or more"] if rule.cut is not None else []
    names = {"positive means": rule.positive, "negative means": rule.negative, "their order is": rule.order}
    return "; ".join(said + [f"{lead} {listing(own, len(own))}" for lead, own in names.items() if own])


def describe(site: Site) -> tuple[Label, Floats]:
    """The first site's scale, and its labels on it. A rare class is NaN."""
    scale, y, kept = site.dataset.scale, site.y, site.within_quota
    groups = Groups(site.groups.codes[kept], site.groups.size)
    if not scale.discrete:
        label = Label(kind="continuous", cuts=_quartiles(site, y[kept], groups))
        return label, y
    used = np.flatnonzero(common(np.searchsorted(scale.values, y[kept]), len(scale.values), groups))
    if len(used) < 2:
        raise _too_uniform(site)
    if len(used) > MOST_LEVELS:
        raise InputError(
            f"{site.origin} has {len(used)} common labels, and a summary's limit is {MOST_LEVELS}. Merge "
            "some, or if they are numbers, give --label-kind continuous."
        )
    values = np.array(scale.values)[used]
    label = Label(
        kind=scale.kind,  # type: ignore[arg-type]
        levels=[scale.levels[k] for k in used],
        values=values.tolist(),
        before_cut=_before_cut(site),
    )
    return label, _nearest(y, values) if scale.ordered else np.where(np.isin(y, values), y, np.nan)


def _too_uniform(site: Site) -> InputError:
    return InputError(
        f"{site.origin} has too few patients with any but its commonest label: a summary takes at least "
        f"{LEAST_IN_CELL}. Add cases, or let another site go first."
    )


def _quartiles(site: Site, y: Floats, groups: Groups) -> list[float]:
    """Rounded, and only those that leave enough patients on each side."""
    cuts: list[float] = []
    for cut in sorted({rounded_for(q, y.std() / 4) for q in np.quantile(y, [0.25, 0.5, 0.75])}):
        if common(np.searchsorted([*cuts, cut], y), len(cuts) + 2, groups).all():
            cuts.append(cut)
    if not cuts:
        raise _too_uniform(site)
    return cuts


def _before_cut(site: Site) -> list[float]:
    if site.settings.cut is None or np.isnan(numbers := site.table.labels.numbers).any():
        return []
    grades, at = np.unique(numbers, return_inverse=True)
    return list(grades[common(at, len(grades), site.groups)].tolist()) if len(grades) <= MOST_LEVELS else []


def _nearest(y: Floats, values: Floats) -> Floats:
    return np.asarray(values[np.searchsorted((values[1:] + values[:-1]) / 2, y)])


def reading_as(first: Rule, label: Label, settings: Settings) -> Settings:
    """Another site reads its labels as the first did, unless its user says otherwise."""
    if settings.cut_b is not None:
        return replace(settings, cut=settings.cut_b, cut_b=None)
    if settings.cut is not None and first.cut is not None and fold(settings.cut) != fold(first.cut):
        raise InputError(
            f"--cut is {quote(settings.cut)}, and the first site's is {quote(first.cut)}. Leave it out; or "
            "if this site's grades are numbered otherwise, give its own cut with --cut-b."
        )
    if settings.positive or settings.label_kind or (settings.cut is not None and first.cut is None):
        return settings
    if label.kind != "binary":
        return replace(settings, order=settings.order or first.order, label_kind=label.kind)
    given = {name: getattr(settings, name) or value for name, value in first}
    return settings if settings.order and first.positive else replace(settings, **given)


def on_scale(site: Site, label: Label, *, declared: bool, notes: Notes) -> Floats:
    """Another site's labels on the first's scale, or an error if they are on another.

    With `declared`, its user has said that the two share one. A class that the first site lacks is NaN.
    """
    own, settings = site.dataset.scale, site.settings
    made_binary = settings.cut is not None or bool(settings.positive)
    if (made_binary and label.kind != "binary") or own.discrete == (label.kind == "continuous"):
        raise _other_scale(site, label, declared)
    if not own.discrete and len(np.unique(site.sample.y)) <= 2 and not declared:
        raise _other_scale(site, label, declared)
    if made_binary and label.before_cut and not declared:
        _check_numbering(np.array(label.before_cut), site.table.labels.numbers, binary=True)
    if made_binary or not own.discrete:
        return site.y
    values, at = np.array(label.values), np.searchsorted(own.values, site.y)
    known = {label_key(name): value for name, value in zip(label.levels, label.values, strict=True)}
    mapped = np.array([known.get(label_key(name), np.nan) for name in own.levels])
    off, matched = np.isnan(mapped[at]), ~np.isnan(mapped)
    if label.kind == "grades" and all(map(looks_like_number, (*own.levels, *label.levels))):
        mapped = np.where(matched, mapped, [float(fold(name).replace(",", ".")) for name in own.levels])
        if not declared:
            _check_numbering(values, mapped[at], binary=False)
    elif label.kind == "grades" and matched.any():  # words, which lie between those that both sites use
        mapped = np.interp(np.arange(len(mapped)), np.flatnonzero(matched), mapped[matched])
    allowed = 0.0 if label.kind == "binary" else 0.5 if declared else _MOST_OFF_SCALE
    if off.mean() > allowed:
        raise _other_scale(site, label, declared)
    if off.any():
        names = listing(name for name, used in zip(own.levels, matched, strict=True) if not used)
        done = "left out" if label.kind == "classes" else "counted with the nearest of its grades"
        notes.append(f"The first site hardly gives {names}, so {count(int(off.sum()), 'row')} are {done}.")
    return _nearest(mapped[at], values) if label.kind == "grades" else mapped[at]


def _check_numbering(first: Floats, own: Floats, *, binary: bool) -> None:
    """The checks of `diagnose`, with the first site's grades standing for its rows."""
    if np.isnan(own).any():
        return
    labels = {_FIRST: np.resize(first, max(len(own), len(first))), NAME: own}
    if not binary:
        check_sets(labels, {}, [])
    check_offset(labels, binary=binary)


def _other_scale(site: Site, label: Label, declared: bool) -> InputError:
    own = site.dataset.scale
    ours = listing(own.levels, 12) or count(len(np.unique(site.sample.y)), "number")
    theirs = f"{label.kind}: {listing(label.levels, 12)}".removesuffix(": ")
    same = f" If they do share a scale, give --label-kind {label.kind}." * (
        own.kind == label.kind != "binary"
    )
    return InputError(
        f"The label scales differ. In {site.origin} the labels are {ours}; the first site's common ones are "
        f"{theirs}. Recode them, or have both sites say what is positive, with --cut or --positive."
        + same
        * (not declared)
    )


def counted(site: Site, label: Label, y: Floats, notes: Notes) -> Cases:
    """The rows that count. A label that too few patients have joins the nearest; such a class is left out."""
    kept = site.within_quota & ~np.isnan(y)
    if beyond := int((~site.within_quota).sum()):
        notes.append(
            f"Left out {count(beyond, 'row')} of patients who have so many that they would stand out."
        )
    level = np.where(kept, levels_of(label, y), -1)
    used = np.flatnonzero(common(level, label.size, site.groups))
    if not len(used):
        raise _too_uniform(site)
    rare = kept & ~np.isin(level, used)
    if label.kind == "classes":
        kept &= ~rare
    elif label.kind == "continuous":
        into = _nearest(level.astype(float), used.astype(float)).astype(np.intp)
        lows, highs = np.nextafter(np.r_[-np.inf, label.cuts], np.inf), np.r_[label.cuts, np.inf]
        y = np.where(rare, np.clip(y, lows[into], highs[into]), y)
    else:
        y = np.where(rare, _nearest(y, np.array(label.values)[used]), y)
    if rare.any():
        done = "left out" if label.kind == "classes" else "counted with the nearest label"
        notes.append(
            f"Rows with a label that under {LEAST_IN_CELL} patients have are {done}: {rare.sum():,}."
        )
    cases = Cases(site, np.flatnonzero(kept), y[kept])
    site.check_size(cases.groups.size)
    return cases

"""Two sites' outlines of different images, to the gaps that a model suggests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from annoshift.core.arrays import Bools, Ints
from annoshift.core.domain import Notes
from annoshift.core.evidence import Estimate, Evidence, Inputs
from annoshift.core.result import Result
from annoshift.core.scanner import Difference
from annoshift.core.settings import Settings
from annoshift.core.verdicts import Reason, Verdict
from annoshift.engine.models.folds import FOLDS
from annoshift.engine.verdict.conclude import reconsider
from annoshift.inputs.image.scanner.colour import match_pictures
from annoshift.inputs.image.scanner.correction import worth_trying
from annoshift.inputs.image.scanner.transforms import apply
from annoshift.questions.diagnose.pair import compare
from annoshift.questions.outlines.gaps import Label, total_only, without_model
from annoshift.questions.outlines.numbers import Outlined
from annoshift.questions.outlines.records import Checks, Obstacle
from annoshift.questions.outlines.sites.images import SiteImages
from annoshift.questions.outlines.sites.size import Comparison, Ends
from annoshift.questions.outlines.sites.windows import Seen, Window, look_at
from annoshift.read.sources import Source
from annoshift.stats.influence import Groups
from annoshift.stats.stratified import codes
from annoshift.util.parallel import one_thread

# Added to each bound on the log ratio, for differences between scanners that are too slight to be detected.
ALLOWANCE = 0.03
_UNCORRECTED = 0.25  # after a correction, that is doubled, and this share of what it changed is added
_LACKING: dict[Reason | None, Obstacle] = {"few_rows": "few_cases", "weak_model": "no_model"}


@dataclass(frozen=True)
class Suggested:
    """The gap in size, or why there is none."""

    ends: Ends | None
    obstacle: Obstacle | None
    checks: Checks
    told_apart: Estimate


class Model:
    """It notes its `obstacles` and `checks` as it goes, and reads no image until a gap needs them."""

    def __init__(
        self, outlined: Outlined, sources: Sequence[Source], settings: Settings, notes: Notes
    ) -> None:
        self.obstacles: dict[tuple[str, str], Obstacle] = {}
        self.checks: dict[str, Checks] = {}
        self._images = cache(partial(SiteImages, outlined, sources, settings, notes))
        self._volumes, self._least = outlined.volumes, max(settings.rules.min_class_rows, 2 * FOLDS)
        self._matches: dict[Any, Any] = {}  # how the scanners differ, which found and count share

    def suggest(self, label: Label, names: Sequence[str], *, modelled: bool) -> Result:
        result, obstacle = without_model(label, names), self._at_a_glance(label, names)
        if obstacle or not modelled:
            obstacle = obstacle or "no_model"
        elif label.gap == "size":
            result, obstacle = self._of_sizes(label, names, result)
        else:
            result, obstacle = self._of_whole_images(label, names)
        if obstacle:
            self.obstacles[names[1], label.gap] = obstacle
        return result

    def _at_a_glance(self, label: Label, names: Sequence[str]) -> Obstacle | None:
        rows = label.rows[label.rows["name"].isin(names)]
        if label.gap == "size" and self._volumes:
            return "volumes"
        if label.gap != "size":
            if rows["value"].nunique() == 1:
                return "constant"
            # A's model needs cases that don't have the commonest number.
            rows, names = rows[rows["value"] != rows["value"].mode()[0]], names[:1]
        patients = rows.groupby("name")["patient"].nunique().reindex(list(names), fill_value=0)
        return "few_cases" if patients.min() < self._least else None

    def _of_whole_images(self, label: Label, names: Sequence[str]) -> tuple[Result, Obstacle | None]:
        """Whether anything was outlined, and how many things, are labels of an image like any other."""
        images, values = self._images(), label.rows["value"]
        a, b = (replace(images.embedded(name), y=values[images.rows[name]].to_numpy()) for name in names)
        result = compare(a, b, replace(label.task, matches=self._matches))
        result = reconsider(result, partial(_for_chosen_cases, result.final))
        if result.annotation.status != "not_identifiable":
            return result, None
        if "acquisition" in result.verdict:
            return result, "images_differ"
        return result, _LACKING.get(result.reason)

    def _of_sizes(self, label: Label, names: Sequence[str], plain: Result) -> tuple[Result, Obstacle | None]:
        images = self._images()
        label.settings.progress("Looking along the outlines")
        windows, in_b, patients = images.windows(names)
        if min(len(set(patients[side])) for side in (in_b, ~in_b)) < self._least:
            return plain, "few_cases"
        weights = images.encoder.file if images.encoder else None
        seen = look_at(windows, np.array([own.picture for own in windows]), weights)
        found = suggest_size(windows, seen, in_b, patients, label.settings, weights)
        self.checks[names[1]] = found.checks
        return _with_size(plain, label, found), found.obstacle


def _for_chosen_cases(result: Result, evidence: Evidence) -> Evidence:
    """Whoever collects outlines chooses how many empty cases to keep, which is a selection on the label.

    So the bounds hold the gap's whole interval under such a selection, however little the score moved.
    """
    fitted, gap = result.fitted, evidence.gap
    if gap is None or fitted is None or fitted.score is None:
        return total_only(evidence)
    y, in_b, groups = fitted.held_out.y, fitted.held_out.in_b, Groups(codes(fitted.held_out.groups))
    slope = groups.covariance(fitted.score, y, ~in_b) / groups.covariance(y, y, ~in_b)
    left = groups.difference(y, in_b) - groups.difference(fitted.score, in_b) / slope
    own = left.estimate(result.confidence_level)
    least, most = gap.model.possible if gap.model else (-math.inf, math.inf)
    low, high = min(gap.low, max(own.low, least)), max(gap.high, min(own.high, most))
    found = None if low <= 0 <= high else gap.found
    return replace(total_only(evidence), gap=replace(gap, low=low, high=high, found=found))


def suggest_size(
    windows: Sequence[Window],
    seen: Seen,
    in_b: Bools,
    patients: Ints,
    settings: Settings,
    weights: Path | None = None,
) -> Suggested:
    """A's windows come first. If the sites' images differ they are matched, and must then differ little."""
    level, allowance, corrected = settings.rules.confidence_level, ALLOWANCE, None
    with one_thread():
        comparison = Comparison(seen, in_b, patients, settings.seed)
        if comparison.obstacle == "images_differ" and settings.harmonise:
            settings.progress("Estimating how the scanners differ")
            after, difference = _matched(windows, in_b, weights)
            repeated = after and Comparison(after, in_b, patients, settings.seed, matched=True)
            if repeated and repeated.obstacle != "images_differ":
                before, now = comparison.ends(level), repeated.ends(level)
                moved = abs(now.adjusted - before.adjusted) if before and now else math.inf
                comparison, allowance, corrected = repeated, 2 * allowance + _UNCORRECTED * moved, difference
        ends = None if comparison.obstacle or math.isinf(allowance) else comparison.ends(level)
        sizes = int((~in_b).sum()), int(in_b.sum())
        checks = Checks(sizes, comparison.told_apart.value, comparison.carried.value, corrected)
    if ends is None:
        return Suggested(None, comparison.obstacle or "weak_head", checks, comparison.told_apart)
    ends = replace(ends, low=ends.low - allowance, high=ends.high + allowance)
    return Suggested(ends, None, checks, comparison.told_apart)


def _matched(windows: Sequence[Window], in_b: Bools, weights: Path | None) -> tuple[Seen | None, Difference]:
    pictures = np.array([own.picture for own in windows])
    match = match_pictures(pictures[~in_b], pictures[in_b])
    if not worth_trying(match):
        return None, match.difference
    for side, look, tint in zip((~in_b, in_b), (match.a, match.b), match.tints, strict=True):
        pictures[side] = apply(look, pictures[side], tint)
    return look_at(windows, pictures, weights), match.difference


def _with_size(plain: Result, label: Label, found: Suggested) -> Result:
    """The usual result, with the verdict that follows from the gap, the raw sizes and the images."""
    ends, differ = found.ends, found.obstacle in ("images_differ", "head_fails_there")
    gap = label.gap_of(ends.adjusted, ends.plain, ends.low, ends.high) if ends else None
    area = found.told_apart
    inputs = Inputs(area, area, None, unexplained=True) if differ else None

    def suggested(evidence: Evidence) -> Evidence:
        return replace(evidence, gap=gap, inputs=inputs, lacking=None if gap else "weak_model")

    result = reconsider(plain, suggested)
    raw = result.evidence.labels.difference
    if differ:
        verdict: Verdict = "nonrecoverable_acquisition" if label.settings.harmonise else "acquisition"
        return replace(result, verdict=verdict, reason="inputs_differ")
    if found.checks.corrected:
        return replace(result, verdict="recoverable_acquisition", reason=None)
    if gap and raw and (raw.low > gap.high or raw.high < gap.low):  # the lesions themselves differ in size
        return replace(
            result, verdict="prevalence_and_annotation" if gap.found else "prevalence", reason=None
        )
    return result

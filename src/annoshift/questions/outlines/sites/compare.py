"""Two sites' outlines of different images, to the gaps that a model suggests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Ints
from annoshift.core.domain import Notes, Sample
from annoshift.core.evidence import Estimate, Evidence, Inputs
from annoshift.core.result import Result
from annoshift.core.scanner import Difference
from annoshift.core.settings import Settings
from annoshift.engine.models.folds import joined
from annoshift.engine.verdict.conclude import reconsider
from annoshift.inputs.image.embedding import Files
from annoshift.inputs.image.encoders import Encoder, choose, default
from annoshift.inputs.image.scanner.colour import match_pictures
from annoshift.inputs.image.scanner.correction import worth_trying
from annoshift.inputs.image.scanner.transforms import apply
from annoshift.questions.diagnose.pair import compare
from annoshift.questions.outlines.gaps import Label, total_only, without_model
from annoshift.questions.outlines.numbers import Outlined
from annoshift.questions.outlines.records import Checks, Obstacle
from annoshift.questions.outlines.sites.size import Comparison, Ends
from annoshift.questions.outlines.sites.windows import Frame, Seen, Window, look_at
from annoshift.questions.reread.design import random_keys
from annoshift.read.images.files import decode
from annoshift.read.images.pictures import Picture
from annoshift.read.images.rows import with_images
from annoshift.read.images.survey import Survey, survey
from annoshift.read.sources import Source
from annoshift.stats.influence import Groups
from annoshift.stats.stratified import codes
from annoshift.util.errors import InputError, require_extra
from annoshift.util.parallel import one_thread, threaded
from annoshift.util.words import count

MOST_WINDOWS = 400  # of a site, which bounds the time and the memory
# Added to each bound on the log ratio, for differences between scanners that are too slight to be detected.
ALLOWANCE = 0.03
_UNCORRECTED = 0.25  # after a correction, that is doubled, and this share of what it changed is added


@dataclass(frozen=True)
class Suggested:
    """The gap in size, or why there is none."""

    ends: Ends | None
    obstacle: Obstacle | None
    checks: Checks
    told_apart: Estimate


class Model:
    """The images of all sites, read once for every gap. It notes its `obstacles` and `checks` as it goes."""

    def __init__(
        self, outlined: Outlined, sources: Sequence[Source], settings: Settings, notes: Notes
    ) -> None:
        self.outlined, self.sources, self.settings, self.notes = outlined, sources, settings, notes
        self.obstacles: dict[tuple[str, str], Obstacle] = {}
        self.checks: dict[str, Checks] = {}
        self._image_notes: Notes = []
        self._matches: dict[Any, Any] = {}
        self._embedded: dict[str, Sample] = {}

    def suggest(self, label: Label, names: Sequence[str], *, modelled: bool) -> Result:
        own = label.rows[label.rows["name"].isin(names)]
        plain, obstacle = without_model(label, names), self._at_a_glance(label, own, names)
        if obstacle or not modelled:
            result, obstacle = plain, obstacle or "no_model"
        elif label.gap == "size":
            result, obstacle = self._of_sizes(label, names, plain)
        else:
            result, obstacle = self._of_whole_images(label, names)
        if obstacle:
            self.obstacles[names[1], label.gap] = obstacle
        return result

    def _at_a_glance(self, label: Label, rows: pd.DataFrame, names: Sequence[str]) -> Obstacle | None:
        if label.gap != "size" and rows["value"].nunique() == 1:
            return "constant"
        if label.gap == "size" and self.outlined.volumes:
            return "volumes"
        if label.gap != "size":  # a model needs cases with the commonest number, and with another
            rows = rows[rows["value"] != rows["value"].mode()[0]]
        patients = rows.groupby("name")["patient"].nunique().reindex(names, fill_value=0)
        needed = patients if label.gap == "size" else patients[:1]
        return "few_cases" if needed.min() < max(self.settings.rules.min_class_rows, 10) else None

    @cached_property
    def _encoder(self) -> Encoder | None:
        require_extra("images", "PIL", "platformdirs", "safetensors", "torch", "torchvision")
        chosen = choose(self.settings.encoder) if self.settings.encoder else None
        if chosen and chosen.name != Encoder().name:
            raise InputError(
                "Outlines are compared by a ResNet-18. Give --encoder a file of its weights, or leave it out."
            )
        return chosen

    @cached_property
    def _survey(self) -> tuple[Survey, dict[str, Sample]]:
        """The readable images, and for each site a sample whose `y` has their rows of the readings."""
        self._encoder  # noqa: B018 (a wrong one stops the run before the images are read)
        table, sources = self.outlined.readings, []
        for source in self.sources:
            own = table[table["name"] == source.name]
            paths = own["image"].fillna("?").tolist()
            names = [Path(path).name for path in paths]
            grouped = {"group": own["patient"].tolist()} if (own["patient"] != own["case"]).any() else {}
            sources.append(source.having(path=paths, name=names, row=own.index.tolist(), **grouped))
        rows = [source.given["row"].to_numpy(float) for source in sources]
        found, samples = survey(sources, rows, self.settings, self._image_notes), []
        for source, given in zip(found.sources, rows, strict=True):
            own = table.loc[source.given["row"].to_numpy(int)]
            patients = source.given.get("group", own["patient"]).to_numpy(object)
            patients = np.where(pd.isna(patients), own["patient"], patients)
            samples.append(
                Sample(
                    source.name,
                    None,
                    own["found"].to_numpy(float),
                    patients,
                    ids=own["case"].to_numpy(object),
                )
            )
            if lost := len(given) - len(own):
                self.notes.append(f"The model leaves out {count(lost, 'unreadable image')} of {source.name}.")
        with_copies = with_images(samples, found, self.settings, self.notes)
        return found, {
            own.name: replace(own, y=source.given["row"].to_numpy(float))
            for own, source in zip(with_copies, found.sources, strict=True)
        }

    def _pictures(self, name: str) -> list[Picture]:
        found, samples = self._survey
        return found.pictures[list(samples).index(name)]

    def _of_whole_images(self, label: Label, names: Sequence[str]) -> tuple[Result, Obstacle | None]:
        """Whether anything was outlined, and how many things, are labels of an image like any other."""
        found, samples = self._survey
        self.notes.extend(self._image_notes)
        for name in set(names) - self._embedded.keys():
            encoder = self._encoder or default(found.standard.colour)
            files = Files(name, tuple(self._pictures(name)), found.standard, encoder, self.settings.scheduler)
            embedded = files.embedded(progress=self.settings.progress)
            self._embedded[name] = replace(samples[name], X=embedded, pictures=files)
        a, b = (
            replace(own := self._embedded[name], y=label.rows.loc[own.y.astype(int), "value"].to_numpy())
            for name in names
        )
        result = compare(a, b, replace(label.task, matches=self._matches))
        result = reconsider(result, partial(_for_chosen_cases, result.final))
        if result.annotation.status != "not_identifiable":
            return result, None
        lacking = {"few_rows": "few_cases", "weak_model": "no_model"}
        obstacle: Any = (
            "images_differ" if "acquisition" in result.verdict else lacking.get(result.reason or "")
        )
        return result, obstacle

    def _of_sizes(self, label: Label, names: Sequence[str], plain: Result) -> tuple[Result, Obstacle | None]:
        self.settings.progress("Looking along the outlines")
        chosen = pd.concat([self._chosen(name, in_b=name == names[1]) for name in names], ignore_index=True)
        cut = self._windows(chosen)
        chosen, windows = chosen[[own is not None for own in cut]], [own for own in cut if own]
        if unseen := len(cut) - len(windows):
            self.notes.append(
                f"The gap in size leaves out {count(unseen, 'outline')}, too small or large for the model."
            )
        in_b = chosen["in_b"].to_numpy(bool)
        patients, copies = (pd.factorize(chosen[column])[0] for column in ("patient", "copy"))
        patients = joined(patients, copies) if windows else patients
        if min(len(set(patients[side])) for side in (in_b, ~in_b)) < max(
            self.settings.rules.min_class_rows, 10
        ):
            return plain, "few_cases"
        weights = self._encoder and self._encoder.file
        seen = look_at(windows, np.array([own.picture for own in windows]), weights)
        found = suggest_size(windows, seen, in_b, patients, label.settings, weights)
        self.checks[names[1]] = found.checks
        return _with_size(plain, label, found), found.obstacle

    def _chosen(self, name: str, *, in_b: bool) -> pd.DataFrame:
        """The site's outlined cases, or a sample of them, in an order that doesn't depend on its rows'."""
        sample = self._survey[1][name]
        own = self.outlined.readings.loc[sample.y.astype(int)].reset_index(names="row")
        own = own.assign(patient=sample.groups, copy=sample.copies, in_b=in_b)
        own["picture"] = pd.Series(self._pictures(name), dtype=object)
        keys = random_keys([picture.key for picture in own["picture"]], self.settings.seed)
        return own.assign(key=keys)[own["found"]].sort_values(["key", "size"])[:MOST_WINDOWS]

    def _windows(self, chosen: pd.DataFrame) -> list[Window | None]:
        if chosen.empty:
            return []
        outlines, colour = self.outlined.outlines, self._survey[0].standard.colour
        in_mm, few = self.outlined.unit == "mm²", chosen["row"][:: max(len(chosen) // 50, 1)]
        grids = [outlines[row]().grid for row in few]
        pixels = [np.array((in_mm and grid.spacing) or (1.0, 1.0)) for grid in grids]
        side = max(
            float((pixel * (grid.shape or 0)).max()) for pixel, grid in zip(pixels, grids, strict=True)
        )
        frame = Frame.fitting(chosen["largest"].to_numpy(), side, float(np.median(pixels)))

        def window(case: tuple[int, Picture]) -> Window | None:
            outline, picture = outlines[case[0]](), case[1]
            levels, mask = decode(picture.path, colour)[0], outline.whole()
            deep = not isinstance(picture.scale, int)
            shown = levels.through(picture.scale).image() if deep else levels.image(picture.scale)  # type: ignore[arg-type]
            image = np.asarray(shown.convert("RGB" if colour else "L"))
            return frame.cut(image, mask, (in_mm and outline.grid.spacing) or (1, 1)) if mask.any() else None

        return threaded(window, list(zip(chosen["row"], chosen["picture"], strict=True)))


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
    own, (least, most) = (
        left.estimate(result.confidence_level),
        gap.model.possible if gap.model else (-math.inf, math.inf),
    )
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
    gap = ends and label.gap_of(ends.adjusted, ends.plain, ends.low, ends.high)
    area = found.told_apart
    inputs = Inputs(area, area, None, unexplained=True) if differ else None

    def suggested(evidence: Evidence) -> Evidence:
        return replace(evidence, gap=gap, inputs=inputs, lacking=None if gap else "weak_model")

    result = reconsider(plain, suggested)
    raw = result.evidence.labels.difference
    if differ:
        verdict: Any = "nonrecoverable_acquisition" if label.settings.harmonise else "acquisition"
        return replace(result, verdict=verdict, reason="inputs_differ")
    if found.checks.corrected:
        return replace(result, verdict="recoverable_acquisition", reason=None)
    if gap and raw and (raw.low > gap.high or raw.high < gap.low):  # the lesions themselves differ in size
        return replace(
            result, verdict="prevalence_and_annotation" if gap.found else "prevalence", reason=None
        )
    return result
